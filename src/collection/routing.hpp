// Interval partitioning for INSERT, UPDATE and MERGE: each new row is completed, and its partition made, before
// PostgreSQL routes it.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "executor/execdesc.h"
}

namespace jsonlake::collection {

// After standard_ExecutorStart.
void begin_routing(QueryDesc *query);

// Before standard_ExecutorEnd.
void end_routing(QueryDesc *query);

} // namespace jsonlake::collection
