#include "scan/compiler.hpp"

#include "pg/catalog.hpp"
#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/leaves.hpp"

#include <fmt/core.h>

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
}

namespace jsonlake::scan {
namespace {

using json::Step;
using Use = Access::Use;

// Whether evaluating the node evaluates all of its arguments.
bool evaluates_all_arguments(Node *node) {
    return IsA(node, FuncExpr) || IsA(node, OpExpr) || IsA(node, RelabelType) || IsA(node, CoerceViaIO) ||
           IsA(node, ScalarArrayOpExpr) || IsA(node, NullTest) || IsA(node, BooleanTest);
}

std::optional<Call> as_call(Node *node) {
    if (IsA(node, FuncExpr)) {
        const FuncExpr *call = castNode(FuncExpr, node);
        return Call{call->funcid, {}, call->args, call->funcresulttype, call->inputcollid};
    }
    if (!IsA(node, OpExpr))
        return std::nullopt;
    OpExpr *call = castNode(OpExpr, node);
    set_opfuncid(call);
    return Call{call->opfuncid, builtin_operator_name(call->opno), call->args, call->opresulttype, call->inputcollid};
}

Kernel *build_kernel(Compiler &compiler, Node *node, Stage &stage) {
    if (IsA(node, ScalarArrayOpExpr))
        return membership_kernel(compiler, castNode(ScalarArrayOpExpr, node), stage);
    if (IsA(node, CoerceViaIO))
        return io_cast_kernel(compiler, castNode(CoerceViaIO, node), stage);
    const std::optional<Call> call = as_call(node);
    if (!call)
        return logic_kernel(compiler, node, stage);
    for (const auto build : {comparison_kernel, arithmetic_kernel, cast_kernel, calendar_kernel})
        if (Kernel *kernel = call->arguments != NIL ? build(compiler, *call, stage) : nullptr)
            return kernel;
    return nullptr;
}

void append_steps(std::string &text, std::span<const Step> steps) {
    for (const Step &step : steps) {
        if (step.selector == Step::Selector::AllElements)
            text += "[*]";
        else if (step.selector == Step::Selector::Element)
            text += fmt::format("[{}]", step.index);
        else
            text += "." + step.key;
    }
}

std::string describe(const Locator &locator) {
    std::string text = "$";
    if (const auto *branch = dynamic_cast<const Branch *>(&locator.items()))
        text = branch->origin != nullptr ? describe(*branch->origin) : describe(branch->place()) + "?(...)";
    append_steps(text, locator.path());
    return text;
}

bool is_whole_document(const Locator &locator) {
    return describe(locator) == "$";
}

} // namespace

std::string_view builtin_operator_name(Oid operator_oid) {
    return operator_oid < FirstGenbkiObjectId ? get_opname(operator_oid) : "";
}

bool Compiler::is_document(const Var *variable) const {
    return static_cast<Index>(variable->varno) == source_.range_index && variable->varattno == source_.document_column;
}

Stage &Compiler::stage_of_function_column(Index range_index, AttrNumber attribute) const {
    return columns_.at({range_index, attribute}).branch->stage;
}

Stage &Compiler::stage_of(Node *node) {
    Stage *latest = documents_.parent();
    pg::any_node(node, [&](Node *part) {
        if (IsA(part, Var)) {
            const Var *variable = castNode(Var, part);
            const bool is_source = static_cast<Index>(variable->varno) == source_.range_index;
            Stage &stage = is_source ? documents_ : stage_of_function_column(variable->varno, variable->varattno);
            latest = stage.depth() > latest->depth() ? &stage : latest;
        }
        return false;
    });
    return *latest;
}

Locator *Compiler::place(const Access &access) {
    if (is_document(access.root))
        return &documents_.documents().descend(*access.steps);
    const auto column = columns_.find({access.root->varno, access.root->varattno});
    if (column == columns_.end() || column->second.kind != FunctionColumn::Kind::Element)
        return nullptr;
    return &column->second.branch->locator().descend(*access.steps);
}

Locator *Compiler::place(Node *node) {
    const std::optional<Access> access = parse_access(node);
    return access && access->use == Use::Jsonb ? place(*access) : nullptr;
}

Locator *Compiler::text_place(Node *node) {
    if (IsA(node, Var)) {
        const auto column = columns_.find({castNode(Var, node)->varno, castNode(Var, node)->varattno});
        const bool is_element = column != columns_.end() && column->second.kind == FunctionColumn::Kind::ElementText;
        return is_element ? &column->second.branch->locator() : nullptr;
    }
    const std::optional<Access> access = parse_access(node);
    return access && access->use == Use::Text ? place(*access) : nullptr;
}

void Compiler::note_read(const Locator &place, std::span<const Step> below) {
    std::string text = describe(place);
    append_steps(text, below);
    paths_read_.insert(std::move(text));
}

Expression *Compiler::compile_access(Locator &locator, const Access &access) {
    const json::Path &below = *make<json::Path>(path_read(access));
    note_read(locator, below);
    const bool builds_place = access.use == Use::Jsonb || access.use == Use::Text ||
                              (access.use == Use::Column && access.column->kind() != json_table::ColumnKind::Exists);
    builds_documents_ |= builds_place && below.empty() && is_whole_document(locator);
    return access_leaf(locator, access);
}

Expression *Compiler::compile_function_column(const FunctionColumn &column) {
    Branch &branch = *column.branch;
    switch (column.kind) {
    case FunctionColumn::Kind::Element:
        return compile_access(branch.locator(), {Use::Jsonb});
    case FunctionColumn::Kind::ElementText:
        return compile_access(branch.locator(), {Use::Text});
    case FunctionColumn::Kind::Ordinality:
        return ordinality_leaf(branch, column.column);
    case FunctionColumn::Kind::TableColumn:
        return compile_access(branch.locator(), {.use = Use::Column, .column = column.column});
    case FunctionColumn::Kind::RecordField:
        note_read(branch.locator(),
                  json::Path{{Step::Selector::Member, Step::Mode::Operator, NameStr(column.field->attname)}});
        return record_field_leaf(branch, *column.field);
    }
    pg_unreachable();
}

Expression *Compiler::compile_leaf(Node *node) {
    if (!IsA(node, Var)) {
        const std::optional<Access> access = parse_access(node);
        Locator *locator = access ? place(*access) : nullptr;
        return locator != nullptr ? compile_access(*locator, *access) : nullptr;
    }
    const Var *variable = castNode(Var, node);
    if (is_document(variable)) {
        builds_documents_ = true;
        return whole_document_leaf(documents_);
    }
    if (static_cast<Index>(variable->varno) == source_.range_index)
        return heap_column_leaf(documents_, variable->varattno, variable->vartype);
    return compile_function_column(columns_.at({variable->varno, variable->varattno}));
}

// Inputs are computed before the program runs. So where it might not evaluate a part, only a leaf that cannot raise an
// error may become one. Elsewhere any part may, and is then computed by a kernel or once for many rows.
Node *Compiler::extract_inputs(Node *node, Stage &stage, bool is_always_evaluated, List *&inputs) {
    const auto extract = [&](Node *part) -> Node * {
        if (part == node || IsA(part, List) || IsA(part, CaseWhen))
            return nullptr;
        if (!contain_var_clause(part))
            return pg::copy_node(part);
        const bool is_evaluated = is_always_evaluated && evaluates_all_arguments(node);
        bool is_input = IsA(part, Var) || (is_evaluated && !varies_by_itself(part));
        if (!is_input) {
            const std::optional<Access> access = parse_access(part);
            is_input = access && !access->can_raise() && place(*access) != nullptr;
        }
        if (!is_input)
            return extract_inputs(part, stage, is_evaluated, inputs);

        Expression *input = &compile(part, stage);
        inputs = list_append_unique_ptr(inputs, input);
        AttrNumber column = 1;
        while (list_nth(inputs, column - 1) != input)
            ++column;
        // The input may be text where the part is varchar, or the reverse.
        return applyRelabelType(pg::as_node(makeVar(OUTER_VAR, column, input->type(), -1, exprCollation(part), 0)),
                                exprType(part), -1, exprCollation(part), COERCE_IMPLICIT_CAST, -1, false);
    };
    return pg::replace_nodes(node, extract);
}

Expression &Compiler::compile(Node *node, Stage &latest) {
    check_stack_depth();
    // Between text and varchar nothing changes.
    if (Node *inner = pg::without_relabels(node);
        form_of(exprType(node)) == Form::Text && form_of(exprType(inner)) == Form::Text)
        node = inner;

    const bool is_shareable = !varies_by_itself(node);
    // At an earlier stage it would choose for rows that come to nothing.
    const bool is_pinned = !is_shareable || chooses_fallible_constant(node);
    for (const Compiled &known : compiled_)
        if (is_shareable && (!is_pinned || &known.expression->stage() == &latest) && equal(known.node, node))
            return *known.expression;

    Expression *expression = compile_leaf(node);
    if (expression == nullptr) {
        Stage &stage = is_pinned ? latest : stage_of(node);
        const bool is_constant = stage.depth() == 0;
        const int fallbacks_before = list_length(without_kernel_);
        Kernel *kernel = is_constant ? nullptr : build_kernel(*this, node, stage);

        List *inputs = NIL;
        Node *program = extract_inputs(node, stage, true, inputs);
        expression = executor_expression(stage, program, inputs, parent_);
        expression->set_kernel(kernel);
        if (!is_constant && kernel == nullptr && list_length(without_kernel_) == fallbacks_before)
            without_kernel_ = lappend(without_kernel_, node);
    }
    compiled_.push_back({node, expression});
    return *expression;
}

Kernel *Compiler::kernel(Node *node, Stage &stage) {
    return varies_by_itself(node) ? nullptr : kernel(compile(node, stage), stage);
}

Kernel *Compiler::kernel(Expression &expression, Stage &stage) {
    Kernel *&lifted = lifted_[{&expression, &stage}];
    if (lifted == nullptr) {
        const bool is_constant = expression.stage().depth() == 0 && form_of(expression.type()) != Form::None;
        if (Kernel *own = is_constant ? constant_kernel(expression) : expression.kernel())
            lifted = lift(own, stage);
    }
    return lifted;
}

Operand &Compiler::operand(Node *node, Stage &stage) {
    return *make<Operand>(compile(node, stage), stage);
}

Operand *Compiler::constant(Node *node) {
    return contain_var_clause(node) || varies_by_itself(node) ? nullptr : &operand(node, *documents_.parent());
}

Operand &Compiler::vector_operand(Node *node, Stage &stage) {
    Expression &expression = compile(node, stage);
    Kernel *known = kernel(expression, stage);
    return *make<Operand>(expression, stage,
                          known != nullptr ? known : unusual_kernel(stage, form_of(expression.type())));
}

} // namespace jsonlake::scan
