// Before version 17, ON ERROR takes a subtransaction for some types, and parallel mode allows none.
#pragma once

namespace jsonlake::json_table {

// Installs a planner hook that keeps queries with such types from running in parallel.
void initialize();

} // namespace jsonlake::json_table
