// The table access method json_collection: heap's own code, with references kept inside and documents outside.
#pragma once

#include "pg/postgres.hpp"
#include "json/path.hpp"

extern "C" {
#include "access/tableam.h"
}

namespace jsonlake::collection {

constexpr const char *access_method_name = "json_collection";

bool uses_access_method(Relation relation);

// Told of every row that is added to or removed from a table of the access method; an update is both.
struct WriteObserver {
    void (*row_added)(Relation, ItemPointer);
    void (*row_removed)(Relation, ItemPointer);
    void (*truncated)(Relation);
};
extern WriteObserver write_observer;

// The chain of members under which expressions read all that they do of a document column.
extern std::span<const json::Step> (*find_members_read)(List *expressions, AttrNumber column);

// Raises an error if the table's replica identity would send references to subscribers.
void check_replica_identity(Relation relation);

// The callbacks that have a file of their own.
void install_index_callbacks(TableAmRoutine &routine);
void install_rewrite_callbacks(TableAmRoutine &routine);
void install_statistics_callbacks(TableAmRoutine &routine);

} // namespace jsonlake::collection
