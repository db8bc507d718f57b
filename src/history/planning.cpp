// Planner support for history views. The planner has no statistics for the keys of a UNION ALL, and expects few.
#include "pg/guard.hpp"
#include "pg/list.hpp"

#include <algorithm>

extern "C" {
#include "nodes/makefuncs.h"
#include "nodes/supportnodes.h"
#include "optimizer/pathnode.h"
}

namespace jsonlake::history {
namespace {

Datum groups_by_sorting(FunctionCallInfo /*fcinfo*/) {
    PG_RETURN_BOOL(true);
}

// A hash table would hold all rows of its keys at once, and nothing stops its groups from growing past work_mem. An
// ORDER BY below the grouping would rule that out too, but also parallel aggregation.
Datum plan_groups_by_sorting(FunctionCallInfo fcinfo) {
    auto *node = reinterpret_cast<Node *>(PG_GETARG_POINTER(0));
    const PlannerInfo *root =
        IsA(node, SupportRequestSimplify) ? castNode(SupportRequestSimplify, node)->root : nullptr;
    if (root == nullptr || root->parse == nullptr)
        PG_RETURN_POINTER(nullptr);
    for (SortGroupClause *key : pg::each<SortGroupClause>(root->parse->groupClause))
        key->hashable = key->hashable && !OidIsValid(key->sortop);
    PG_RETURN_POINTER(makeBoolConst(true, false));
}

// A history has about as many rows as its sources, so each call of history_rows is said to give its group's share.
Datum estimate_history_rows(FunctionCallInfo fcinfo) {
    auto *node = reinterpret_cast<Node *>(PG_GETARG_POINTER(0));
    SupportRequestRows *request = IsA(node, SupportRequestRows) ? castNode(SupportRequestRows, node) : nullptr;
    if (request == nullptr || request->root == nullptr || !IsA(request->node, FuncExpr))
        PG_RETURN_POINTER(nullptr);

    const auto *changes = static_cast<const Var *>(llast(castNode(FuncExpr, request->node)->args));
    const bool is_column =
        IsA(changes, Var) && changes->varlevelsup == 0 && changes->varno < request->root->simple_rel_array_size;
    const RelOptInfo *groups = is_column ? request->root->simple_rel_array[changes->varno] : nullptr;
    int sources = 0;
    if (groups == nullptr || groups->subroot == nullptr ||
        !bms_get_singleton_member(groups->subroot->all_baserels, &sources))
        PG_RETURN_POINTER(nullptr);
    request->rows = find_base_rel(groups->subroot, sources)->rows / std::max(groups->rows, 1.0);
    PG_RETURN_POINTER(request);
}

} // namespace
} // namespace jsonlake::history

JSONLAKE_SQL_FUNCTION(jsonlake_groups_by_sorting, jsonlake::history::groups_by_sorting)
JSONLAKE_SQL_FUNCTION(jsonlake_plan_groups_by_sorting, jsonlake::history::plan_groups_by_sorting)
JSONLAKE_SQL_FUNCTION(jsonlake_estimate_history_rows, jsonlake::history::estimate_history_rows)
