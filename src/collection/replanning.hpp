// The planner lists a table's partitions, and may then wait long for a lock on one. Under READ COMMITTED the query's
// snapshot is taken after that, and would see half of a transaction that has written to a new day meanwhile.
#pragma once

namespace jsonlake::collection {

// Makes the planner start again if it has missed a new day.
void install_replanning();

} // namespace jsonlake::collection
