// The changes to collections that their materialized views have yet to follow. Only identities are logged: transition
// tables would build every document.
#pragma once

#include "pg/postgres.hpp"
#include "json/day.hpp"

#include <optional>
#include <vector>

extern "C" {
#include "storage/itemptr.h"
}

namespace jsonlake::materialize {

struct Change {
    enum class Kind : uint8_t {
        RowAdded,
        RowRemoved,
        PartitionReplaced, // truncated, attached, detached or dropped
    };

    Oid collection;
    json::Day first_day; // of the partition
    ItemPointerData row;
    Kind kind;
};

// Nothing unless `partition` is in a collection that has materialized views.
std::optional<Change> replacement_of(Oid partition);

void log_change(const Change &change);

// These do nothing for other partitions.
void log_row(Relation partition, Change::Kind kind, ItemPointer row);
void log_replaced_partition(Oid partition);

// Whether this command, or a later one, has logged changes that have not been taken.
bool has_changes_since(CommandId command = FirstCommandId);

// If the subtransaction that takes them aborts, those that were logged before it are there to be taken again.
std::vector<Change> take_changes();

void begin_log_subtransaction();
void end_log_subtransaction(bool committed);
void clear_log();

} // namespace jsonlake::materialize
