// Statistics for paths, taken from a small sample when the planner asks. So they need no ANALYZE, and are never stale.
#pragma once

#include "scan/candidate.hpp"

extern "C" {
#include "utils/selfuncs.h"
}

namespace jsonlake::scan {

// Before any condition.
double total_rows(const Lineage &lineage);

// For a function: how many rows it gives for each of its parent's.
double items_per_row(const Lineage &function);

// Makes the planner ask index_statistics about the expressions that the query computes from this relation.
void offer_expression_statistics(PlannerInfo *root, RelOptInfo *rel);

// As get_relation_stats_hook and get_index_stats_hook.
bool column_statistics(PlannerInfo *root, RangeTblEntry *entry, AttrNumber attribute, VariableStatData *data);
bool index_statistics(PlannerInfo *root, Oid index, AttrNumber attribute, VariableStatData *data);

} // namespace jsonlake::scan
