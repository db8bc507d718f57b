// Keeps the planner's statistics of materialized views fresh. Autovacuum is late, and skips partitioned tables.
#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::materialize {

void count_changed_rows(Oid table, Oid partition, uint64 rows);

// Analyses what this transaction has changed much. Call it just before the commit, since it takes locks that would
// keep other writers from making partitions. It waits for none.
void analyze_changed_views();

void forget_changed_rows();

} // namespace jsonlake::materialize
