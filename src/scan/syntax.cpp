#include "scan/syntax.hpp"

#include "json_table/native.hpp"
#include "pg/catalog.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/tree.hpp"

#include <climits>

extern "C" {
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::scan {
namespace {

using json::Step;
using Use = Access::Use;

// json::follow recurses for each step.
constexpr size_t max_steps = 100;

// Null unless it is a constant with a value.
const Const *constant(void *expression) {
    Node *node = bare(static_cast<Node *>(expression));
    return IsA(node, Const) && !castNode(Const, node)->constisnull ? castNode(Const, node) : nullptr;
}

bool is_null_constant(void *expression) {
    return IsA(expression, Const) && castNode(Const, expression)->constisnull;
}

void add_member(json::Path &steps, std::string_view key) {
    steps.push_back({Step::Selector::Member, Step::Mode::Operator, std::string(key)});
}

// A key of #> or a subscript is also an index if C reads it as one.
void add_member_or_element(json::Path &steps, const char *key) {
    char *end = nullptr;
    const long index = strtol(key, &end, 10);
    add_member(steps, key);
    if (end != key && *end == '\0' && index > INT_MIN && index <= INT_MAX) {
        steps.back().selector = Step::Selector::MemberOrElement;
        steps.back().index = static_cast<int32_t>(index);
    }
}

bool add_keys(json::Path &steps, Datum array) {
    ArrayType *keys = DatumGetArrayTypeP(array);
    if (array_contains_nulls(keys))
        return false;
    Datum *texts = nullptr;
    int count = 0;
    deconstruct_array(keys, TEXTOID, -1, false, TYPALIGN_INT, &texts, nullptr, &count);
    for (const Datum key : std::span(texts, count))
        add_member_or_element(steps, TextDatumGetCString(key));
    return true;
}

std::optional<Access> parse_place(void *expression) {
    std::optional<Access> place = parse_access(static_cast<Node *>(expression));
    if (!place || place->use != Use::Jsonb || place->steps->size() >= max_steps)
        return std::nullopt;
    return place;
}

std::optional<Access> parse_subscripts(const SubscriptingRef *reference) {
    if (reference->refcontainertype != JSONBOID || reference->refassgnexpr != nullptr)
        return std::nullopt;
    std::optional<Access> access = parse_place(reference->refexpr);
    for (Node *subscript : pg::each<Node>(reference->refupperindexpr)) {
        const Const *key = constant(subscript);
        if (!access || key == nullptr)
            return std::nullopt;
        add_member_or_element(*access->steps, key->consttype == INT4OID ? psprintf("%d", DatumGetInt32(key->constvalue))
                                                                        : TextDatumGetCString(key->constvalue));
    }
    return access;
}

std::optional<Access> parse_json_value(Oid function, const List *arguments) {
    const bool is_typed = pg::is_own_function(function, "jsonlake_json_value_typed");
    if (!is_typed && !pg::is_own_function(function, "jsonlake_json_value"))
        return std::nullopt;
    const Const *path = constant(lsecond(arguments));
    std::optional<Access> access = path != nullptr ? parse_place(linitial(arguments)) : std::nullopt;
    if (!access)
        return std::nullopt;

    const JsonPath *jsonpath = DatumGetJsonPathP(path->constvalue);
    access->use = Use::Column;
    if (!is_typed) {
        access->column = json_table::Column::make_text_value(CurrentMemoryContext, jsonpath);
        return access;
    }
    // A domain would have to be asked about the NULL that a missing value gives.
    const auto *example = static_cast<Node *>(lthird(arguments));
    if (!IsA(example, Const) || getBaseType(exprType(example)) != exprType(example))
        return std::nullopt;
    access->column =
        json_table::Column::make_value(CurrentMemoryContext, jsonpath, exprType(example), exprTypmod(example));
    return access;
}

std::optional<Access> parse_call(Oid function, const List *arguments) {
    Use use = Use::Jsonb;
    switch (function) {
    case F_JSONB_OBJECT_FIELD:
    case F_JSONB_ARRAY_ELEMENT:
    case F_JSONB_EXTRACT_PATH:
        break;
    case F_JSONB_OBJECT_FIELD_TEXT:
    case F_JSONB_ARRAY_ELEMENT_TEXT:
    case F_JSONB_EXTRACT_PATH_TEXT:
        use = Use::Text;
        break;
    case F_JSONB_EXISTS:
        use = Use::HasKey;
        break;
    case F_JSONB_CONTAINS:
        use = Use::Contains;
        break;
    case F_JSONB_ARRAY_LENGTH:
        use = Use::ArrayLength;
        break;
    default:
        return parse_json_value(function, arguments);
    }

    const Const *operand = constant(llast(arguments));
    std::optional<Access> access =
        operand != nullptr || use == Use::ArrayLength ? parse_place(linitial(arguments)) : std::nullopt;
    if (!access)
        return std::nullopt;
    access->use = use;
    if (operand == nullptr)
        return access;

    if (use == Use::HasKey || use == Use::Contains)
        access->operand = PointerGetDatum(PG_DETOAST_DATUM(operand->constvalue));
    else if (operand->consttype == INT4OID)
        access->steps->push_back(
            {Step::Selector::Element, Step::Mode::Operator, {}, DatumGetInt32(operand->constvalue)});
    else if (!type_is_array(operand->consttype))
        add_member(*access->steps, pg::varlena_bytes(operand->constvalue));
    else if (!add_keys(*access->steps, operand->constvalue))
        return std::nullopt;
    return access;
}

#if PG_VERSION_NUM >= 170000
std::optional<Access> parse_json_expression(const JsonExpr *expression) {
    std::optional<Access> access = parse_place(expression->formatted_expr);
    if (!access || (access->column = json_table::native_column(CurrentMemoryContext, expression)) == nullptr)
        return std::nullopt;
    access->use = Use::Column;
    return access;
}

std::optional<Unnesting> parse_native_table(const TableFunc *call) {
    if (call->functype != TFT_JSON_TABLE)
        return std::nullopt;
    const std::optional<Access> source = parse_place(castNode(JsonExpr, call->docexpr)->formatted_expr);
    TupleDesc columns = BuildDescFromLists(call->colnames, call->coltypes, call->coltypmods, call->colcollations);
    json_table::Table *table = source ? json_table::native_table(CurrentMemoryContext, call, columns) : nullptr;
    if (table == nullptr)
        return std::nullopt;
    return Unnesting{Unnesting::Kind::Table, *source, columns, table};
}
#endif

json_table::Table *parse_json_table(const List *arguments, TupleDesc columns) {
    const Const *path = constant(lsecond(arguments));
    const Const *clause = constant(lthird(arguments));
    const Const *variables = constant(lfourth(arguments));
    if (path == nullptr || (clause == nullptr && !is_null_constant(lthird(arguments))) ||
        (variables == nullptr && !is_null_constant(lfourth(arguments))))
        return nullptr;
    return json_table::Table::make(CurrentMemoryContext, DatumGetJsonPathP(path->constvalue),
                                   clause != nullptr ? TextDatumGetCString(clause->constvalue) : nullptr,
                                   variables != nullptr ? variables->constvalue : 0, columns);
}

// A domain would have to be asked about the NULL that a missing member gives.
bool has_domain(const List *types) {
    for (const Oid type : pg::each<Oid>(types))
        if (get_typtype(type) == TYPTYPE_DOMAIN)
            return true;
    return false;
}

} // namespace

// A subquery's volatility cannot be seen from here.
bool varies_by_itself(Node *expression) {
    return contain_volatile_functions(expression) || contain_subplans(expression);
}

bool has_fallible_constant(Node *node) {
    return pg::any_node(node, [](Node *part) {
        const bool is_given =
            IsA(part, Const) || (IsA(part, Param) && castNode(Param, part)->paramkind == PARAM_EXTERN);
        return !is_given && !IsA(part, List) && !IsA(part, CaseWhen) && !contain_var_clause(part);
    });
}

bool chooses_fallible_constant(Node *node) {
    return pg::any_node(node, [](Node *part) {
        const bool has_arms = IsA(part, CaseExpr) || IsA(part, CoalesceExpr) || is_andclause(part) || is_orclause(part);
        return has_arms && contain_var_clause(part) && has_fallible_constant(part);
    });
}

Node *bare(Node *expression) {
    expression = pg::without_relabels(expression);
    return IsA(expression, PlaceHolderVar) ? bare(pg::as_node(castNode(PlaceHolderVar, expression)->phexpr))
                                           : expression;
}

std::optional<Access> parse_access(Node *expression) {
    check_stack_depth();
    switch (nodeTag(expression)) {
    case T_PlaceHolderVar:
        return parse_access(pg::as_node(castNode(PlaceHolderVar, expression)->phexpr));
    case T_Var: {
        Var *variable = castNode(Var, expression);
        if (variable->vartype != JSONBOID || variable->varattno <= 0)
            return std::nullopt;
        return Access{Use::Jsonb, variable, pg::make_owned<json::Path>(CurrentMemoryContext)};
    }
    case T_OpExpr:
        set_opfuncid(castNode(OpExpr, expression));
        return parse_call(castNode(OpExpr, expression)->opfuncid, castNode(OpExpr, expression)->args);
    case T_FuncExpr:
        return parse_call(castNode(FuncExpr, expression)->funcid, castNode(FuncExpr, expression)->args);
    case T_SubscriptingRef:
        return parse_subscripts(castNode(SubscriptingRef, expression));
#if PG_VERSION_NUM >= 170000
    case T_JsonExpr:
        return parse_json_expression(castNode(JsonExpr, expression));
#endif
    default:
        return std::nullopt;
    }
}

std::optional<Unnesting> parse_unnesting(Node *call) {
#if PG_VERSION_NUM >= 170000
    if (IsA(call, TableFunc))
        return parse_native_table(castNode(TableFunc, call));
#endif
    const auto *function = IsA(call, RangeTblFunction) ? castNode(RangeTblFunction, call) : nullptr;
    if (function == nullptr || !IsA(function->funcexpr, FuncExpr))
        return std::nullopt;
    const FuncExpr *expression = castNode(FuncExpr, function->funcexpr);

    Unnesting unnesting{};
    if (expression->funcid == F_JSONB_ARRAY_ELEMENTS)
        unnesting.kind = Unnesting::Kind::Elements;
    else if (expression->funcid == F_JSONB_ARRAY_ELEMENTS_TEXT)
        unnesting.kind = Unnesting::Kind::ElementsText;
    else if (expression->funcid == F_JSONB_TO_RECORD)
        unnesting.kind = Unnesting::Kind::Record;
    else if (expression->funcid == F_JSONB_TO_RECORDSET)
        unnesting.kind = Unnesting::Kind::Recordset;
    else if (!pg::is_own_function(expression->funcid, "jsonlake_json_table"))
        return std::nullopt;

    const std::optional<Access> source = parse_place(linitial(expression->args));
    if (!source || (Unnesting::gives_records(unnesting.kind) && has_domain(function->funccoltypes)))
        return std::nullopt;
    unnesting.source = *source;
    if (function->funccolnames != NIL)
        unnesting.columns = BuildDescFromLists(function->funccolnames, function->funccoltypes, function->funccoltypmods,
                                               function->funccolcollations);
    if (unnesting.kind == Unnesting::Kind::Table &&
        (unnesting.table = parse_json_table(expression->args, unnesting.columns)) == nullptr)
        return std::nullopt;
    return unnesting;
}

} // namespace jsonlake::scan
