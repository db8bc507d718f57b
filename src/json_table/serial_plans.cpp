#include "json_table/serial_plans.hpp"

#include "pg/catalog.hpp"
#include "pg/hook.hpp"
#include "pg/list.hpp"
#include "pg/soft_input.hpp"
#include "pg/tree.hpp"

extern "C" {
#include "optimizer/planner.h"
}

namespace jsonlake::json_table {

#if PG_VERSION_NUM >= 170000

void initialize() {}

#else

namespace {

planner_hook_type next_planner;

bool needs_subtransaction(Oid type) {
    const Oid base_type = getBaseType(type);
    // Version 16 has soft errors in input functions, but not yet where it fills arrays and rows.
    if (PG_VERSION_NUM >= 160000 && !type_is_array(base_type) && !type_is_rowtype(base_type))
        return false;
    return pg::input_recovery(base_type) == pg::Recovery::Subtransaction;
}

bool is_serial_call(Node *node) {
    if (const FuncExpr *call = pg::as_own_call(node, "jsonlake_json_value_typed"))
        return needs_subtransaction(call->funcresulttype);
    const RangeTblFunction *function = IsA(node, RangeTblFunction) ? castNode(RangeTblFunction, node) : nullptr;
    if (function == nullptr || pg::as_own_call(function->funcexpr, "jsonlake_json_table") == nullptr)
        return false;
    for (const Oid type : pg::each<Oid>(function->funccoltypes))
        if (needs_subtransaction(type))
            return true;
    return false;
}

PlannedStmt *plan(Query *query, const char *text, int options, ParamListInfo parameters) {
    if ((options & CURSOR_OPT_PARALLEL_OK) != 0 && pg::any_node(pg::as_node(query), is_serial_call))
        options &= ~CURSOR_OPT_PARALLEL_OK;
    return next_planner(query, text, options, parameters);
}

} // namespace

void initialize() {
    next_planner = pg::install_hook(planner_hook, plan, standard_planner);
}

#endif

} // namespace jsonlake::json_table
