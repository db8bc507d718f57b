#include "json_table/native.hpp"

#include "pg/memory.hpp"

#if PG_VERSION_NUM >= 170000

namespace jsonlake::json_table {
namespace {

constexpr Environment no_variables{};

bool read_behavior(const JsonBehavior *clause, Oid type, Behavior &behavior) {
    if (clause == nullptr)
        return true;
    behavior.raises = clause->btype == JSON_BEHAVIOR_ERROR;
    if (behavior.raises)
        return true;
    if (clause->expr == nullptr || !IsA(clause->expr, Const))
        return false;
    const Const *value = castNode(Const, clause->expr);
    if (value->constisnull)
        return true;
    behavior.value = value;
    return value->consttype == type && !clause->coerce;
}

std::optional<ColumnSpec> read_column(const JsonExpr *expression) {
    const Const *path = IsA(expression->path_spec, Const) ? castNode(Const, expression->path_spec) : nullptr;
    if (path == nullptr || path->constisnull || expression->passing_values != NIL)
        return std::nullopt;

    ColumnSpec spec{.name = expression->column_name,
                    .type = expression->returning->typid,
                    .typmod = expression->returning->typmod,
                    .path = DatumGetJsonPathP(path->constvalue)};
    if (expression->op == JSON_EXISTS_OP) {
        spec.kind = ColumnKind::Exists;
    } else if (expression->op == JSON_QUERY_OP) {
        spec.kind = ColumnKind::Query;
        spec.omit_quotes = expression->omit_quotes;
        spec.wrapper = expression->wrapper == JSW_CONDITIONAL     ? Wrapper::Conditional
                       : expression->wrapper == JSW_UNCONDITIONAL ? Wrapper::Unconditional
                                                                  : Wrapper::None;
    }
    if (getBaseType(spec.type) != spec.type || !read_behavior(expression->on_empty, spec.type, spec.on_empty) ||
        !read_behavior(expression->on_error, spec.type, spec.on_error))
        return std::nullopt;
    return spec;
}

// Appends the levels of `plan`, which are several if it joins siblings.
bool read_levels(const TableFunc *call, JsonTablePlan *plan, List *&levels) {
    check_stack_depth();
    if (IsA(plan, JsonTableSiblingJoin)) {
        const auto *siblings = castNode(JsonTableSiblingJoin, plan);
        return read_levels(call, siblings->lplan, levels) && read_levels(call, siblings->rplan, levels);
    }
    const auto *scan = castNode(JsonTablePathScan, plan);
    auto *level = pg::allocate(LevelSpec{.path = DatumGetJsonPathP(scan->path->value->constvalue)});
    levels = lappend(levels, level);

    for (int i = scan->colMin; i >= 0 && i <= scan->colMax; ++i) {
        auto *expression = static_cast<Node *>(list_nth(call->colvalexprs, i));
        std::optional<ColumnSpec> column;
        if (expression == nullptr)
            column = ColumnSpec{.kind = ColumnKind::Ordinality, .type = INT4OID};
        else if (IsA(expression, JsonExpr))
            column = read_column(castNode(JsonExpr, expression));
        if (!column)
            return false;
        column->attribute = static_cast<AttrNumber>(i + 1);
        level->columns = lappend(level->columns, pg::allocate(*column));
    }
    return !scan->errorOnError && (scan->child == nullptr || read_levels(call, scan->child, level->nested));
}

} // namespace

Column *native_column(MemoryContext context, const JsonExpr *expression) {
    const std::optional<ColumnSpec> spec = read_column(expression);
    return spec ? Column::make(context, *spec, no_variables) : nullptr;
}

Table *native_table(MemoryContext context, const TableFunc *call, TupleDesc result) {
    List *levels = NIL;
    if (call->passingvalexprs != NIL || !read_levels(call, reinterpret_cast<JsonTablePlan *>(call->plan), levels))
        return nullptr;
    return Table::make(context, *static_cast<LevelSpec *>(linitial(levels)), 0, result);
}

} // namespace jsonlake::json_table

#endif
