#include "scan/pipeline.hpp"

#include "pg/list.hpp"
#include "pg/tree.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_operator.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
}

namespace jsonlake::scan {

using ColumnKind = FunctionColumn::Kind;

Datum listed_rows(Node *condition) {
    const auto *test = IsA(condition, ScalarArrayOpExpr) ? castNode(ScalarArrayOpExpr, condition) : nullptr;
    if (test == nullptr || test->opno != TIDEqualOperator || !test->useOr || !IsA(linitial(test->args), Var) ||
        linitial_node(Var, test->args)->varattno != SelfItemPointerAttributeNumber ||
        !IsA(lsecond(test->args), Const) || lsecond_node(Const, test->args)->constisnull)
        return 0;
    ArrayType *rows = DatumGetArrayTypeP(lsecond_node(Const, test->args)->constvalue);
    return ARR_NDIM(rows) == 1 && !ARR_HASNULL(rows) ? PointerGetDatum(rows) : 0;
}

UnnestStage &Pipeline::add_stage(bool is_outer, bool is_sample) {
    auto *stage = make<UnnestStage>(*last_, is_outer, CurrentMemoryContext);
    if (is_sample)
        stage->ignore_errors();
    last_ = stage;
    return *stage;
}

Branch &Pipeline::add_branch(UnnestStage &stage, Locator &place, Unnesting::Kind kind, json_table::Level *level) {
    Branch &branch = stage.add_branch(place, kind, level);
    if (branch.origin == nullptr) {
        compiler_.note_read(place, branch.leading_members());
        builds_documents_ |= place.items().are_documents && place.path().empty() && branch.leading_members().empty();
    }
    return branch;
}

// The function would compute every column of every row, used or not.
void Pipeline::evaluate_for_errors(Index range_index, TupleDesc columns, AttrNumber attribute) {
    const FormData_pg_attribute &column = *TupleDescAttr(columns, attribute - 1);
    Var *variable =
        makeVar(static_cast<int>(range_index), attribute, column.atttypid, column.atttypmod, column.attcollation, 0);
    last_->add_condition(compiler_.vector_operand(pg::as_node(variable), *last_), Stage::Test::Evaluate);
}

// Each depth of NESTED PATH is a stage, and each path at that depth a branch of it.
void Pipeline::add_table(const Function &function, const Unnesting &unnesting, Locator &place, bool is_sample) {
    using Level = std::pair<json_table::Level *, Locator *>;
    auto &levels = *make<std::vector<Level>>(1, Level{&unnesting.table->root(), &place});
    for (size_t first = 0, end = 1; first < end; first = std::exchange(end, levels.size())) {
        UnnestStage &stage = add_stage(function.is_outer || first > 0, is_sample);
        for (size_t i = first; i < end; ++i) {
            const auto [level, from] = levels[i];
            Branch &branch = add_branch(stage, *from, Unnesting::Kind::Table, level);
            for (json_table::Column *column : level->columns()) {
                const bool is_ordinality = column->kind() == json_table::ColumnKind::Ordinality;
                compiler_.define(function.range_index, column->attribute(),
                                 {is_ordinality ? ColumnKind::Ordinality : ColumnKind::TableColumn, &branch, column});
                if (column->can_raise_unread() && !is_sample)
                    evaluate_for_errors(function.range_index, unnesting.columns, column->attribute());
            }
            for (json_table::Level *nested : level->nested())
                levels.emplace_back(nested, &branch.locator());
        }
    }
}

void Pipeline::add_function(const Function &function, bool is_sample) {
    const std::optional<Unnesting> unnesting = parse_unnesting(function.call);
    Locator *place = unnesting ? compiler_.place(unnesting->source) : nullptr;
    if (place == nullptr)
        elog(ERROR, "unrecognized function in a column scan");
    if (unnesting->kind == Unnesting::Kind::Table)
        return add_table(function, *unnesting, *place, is_sample);

    Branch &branch = add_branch(add_stage(function.is_outer, is_sample), *place, unnesting->kind, nullptr);
    AttrNumber attribute = 1;
    if (!Unnesting::gives_records(unnesting->kind)) {
        const bool is_text = unnesting->kind == Unnesting::Kind::ElementsText;
        compiler_.define(function.range_index, attribute++,
                         {is_text ? ColumnKind::ElementText : ColumnKind::Element, &branch});
    }
    for (; unnesting->columns != nullptr && attribute <= unnesting->columns->natts; ++attribute) {
        compiler_.define(function.range_index, attribute,
                         {ColumnKind::RecordField, &branch, nullptr, TupleDescAttr(unnesting->columns, attribute - 1)});
        if (!is_sample)
            evaluate_for_errors(function.range_index, unnesting->columns, attribute);
    }
    if (function.has_ordinality)
        compiler_.define(function.range_index, attribute, {ColumnKind::Ordinality, &branch});
}

void Pipeline::add_condition(const Condition &condition, const Source &source) {
    if (const Datum rows = listed_rows(condition.expression)) {
        auto *array = reinterpret_cast<ArrayType *>(DatumGetPointer(rows));
        const auto *first = reinterpret_cast<ItemPointerData *>(ARR_DATA_PTR(array));
        rows_.assign(first, first + ARR_DIMS(array)[0]);
        const auto key = [](const ItemPointerData &row) {
            return uint64{ItemPointerGetBlockNumberNoCheck(&row)} << 16 | row.ip_posid;
        };
        std::ranges::sort(rows_, {}, key);
        const auto is_same = [&](const ItemPointerData &a, const ItemPointerData &b) { return key(a) == key(b); };
        rows_.erase(std::unique(rows_.begin(), rows_.end(), is_same), rows_.end());
        return;
    }

    Operand &operand = compiler_.vector_operand(condition.expression, *last_);
    last_->add_condition(operand, condition.is_match ? Stage::Test::Match : Stage::Test::Filter);
    const auto is_other_column = [&](Node *node) {
        return IsA(node, Var) && castNode(Var, node)->varattno != source.day_column;
    };
    if (last_ == &documents_ && contain_var_clause(condition.expression) &&
        !pg::any_node(condition.expression, is_other_column) && operand.expression().kernel() != nullptr)
        documents_.add_day_condition(operand);
}

Pipeline &Pipeline::build(const Shape &shape, PlanState *parent) {
    Pipeline &pipeline = *make<Pipeline>(shape.source, parent);
    for (int joined = 0; joined <= std::ssize(shape.functions); ++joined) {
        if (joined > 0)
            pipeline.add_function(shape.functions[joined - 1], parent == nullptr);
        for (const Condition &condition : shape.conditions)
            if (condition.functions_before == joined)
                pipeline.add_condition(condition, shape.source);
    }
    return pipeline;
}

void Pipeline::set_eager(bool eager) {
    for (Stage *stage = last_; stage != nullptr; stage = stage->parent())
        stage->set_eager(eager);
}

void Pipeline::begin(Snapshot snapshot, ParallelClaims *claims, BlockNumber sample_pages) {
    last_->restart();
    documents_.begin({documents_.prune(), claims, rows_, sample_pages}, snapshot, *last_);
}

uint64 Pipeline::rows_removed() const {
    uint64 removed = 0;
    for (const Stage *stage = last_; stage != nullptr; stage = stage->parent())
        removed += stage->rows_removed();
    return removed;
}

} // namespace jsonlake::scan
