// A plan lists the partitions that existed when it was made, and its snapshot is taken later. It would see half of a
// transaction that has written to a new day in between, or at any time since a plan was cached in an open transaction.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "executor/execdesc.h"
}

namespace jsonlake::collection {

// Makes plans remember their query and the partitions that they know.
void install_replanning();

// Before a query starts: plans it again if its snapshot may see a day that its plan lacks. Returns the memory
// of the new plan, or null.
MemoryContext replan_for_new_days(QueryDesc *query, int executor_flags);

// For a transaction that makes a partition and may write to it. Others see its rows a moment before they hear of that.
void announce_unfinished_partition(Oid table);

} // namespace jsonlake::collection
