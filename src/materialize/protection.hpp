// Refuses the DDL that would part a materialized view from its view. Triggers refuse its other writes.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "nodes/plannodes.h"
}

namespace jsonlake::materialize {

// Returns the statement to run in its place.
PlannedStmt *check_before(PlannedStmt *plan);

// Once the statement has taken its locks and done its work.
void check_after(Node *statement);

} // namespace jsonlake::materialize
