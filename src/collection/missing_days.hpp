// SERIALIZABLE for days that have no partition yet. A reader finds no table there to lock, so it locks the gap, as in
// an index: a page of the parent, which has no real ones. Each new partition inherits the locks on that page.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "executor/execdesc.h"
}

namespace jsonlake::collection {

// For each table partitioned by date that a started query reads.
void lock_missing_days(const QueryDesc *query);

void inherit_missing_day_locks(Relation table, Oid partition);

// Before a write: records a conflict with those who read the table before it had this partition.
void check_missing_day_locks(Relation table, Oid partition);

} // namespace jsonlake::collection
