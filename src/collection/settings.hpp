// What makes a table a collection: a CHECK constraint that calls jsonlake.check_document. Its arguments name the three
// columns and hold the settings, so that partitions inherit them, dumps keep them and renames cannot hurt.
#pragma once

#include "collection/calendar.hpp"

#include <span>

extern "C" {
#include "storage/lockdefs.h"
}

namespace jsonlake::collection {

// The positions of check_document's arguments.
enum class CheckArgument : uint8_t { Id, Day, Document, DatePath, DateFormat, TimeZone, PartitionBy, ClusterBy };

struct Settings {
    AttrNumber id_column;
    AttrNumber day_column;
    AttrNumber document_column;
    bool monthly;
    JsonPath *date_path;
    const char *date_format;
    const char *time_zone;
    const Calendar *calendar;
    Datum cluster_by; // text[]
    std::span<const json::Path> cluster_paths;
};

// Of a collection or one of its partitions, and otherwise null. Lasts until the end of the transaction.
const Settings *settings_of(Relation relation);

// Raises an error if it holds settings that cannot be read, which would fail whatever lists all collections.
void check_new_constraint(Oid constraint);

// Opens a collection, or raises an error.
Relation open_collection(Oid collection, LOCKMODE mode);

} // namespace jsonlake::collection
