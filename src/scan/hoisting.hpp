// Makes the planner compute each path at the table that it reads.
//
// Left alone, it carries whole documents up through joins, sorts and aggregates to wherever a path is used. A path in
// a placeholder is instead computed as early as can be, and only its value travels.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace jsonlake::scan {

// Call this when the planner first meets the table: the query is flattened by then, but no Var has been placed.
void hoist_paths(PlannerInfo *root, Relation table, Index range_index, AttrNumber document_column);

} // namespace jsonlake::scan
