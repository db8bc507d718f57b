// ATTACH PARTITION for a table that has just been made LIKE its parent, and is empty.
//
// Core's command refuses a parent that a running statement has open or has triggers pending for. It also locks out the
// writers at the other end of each foreign key, which would deadlock two of them that both need a new day. An empty
// table has no row to check, so this needs neither. A test compares what the two leave in the catalogs.
#pragma once

#include "collection/partitions.hpp"

namespace jsonlake::collection {

struct EmptyPartition {
    Oid table;
    DayRange range;
};

// The caller has ShareUpdateExclusiveLock on `parent`. The partitions are in the order of their days.
void attach_empty_partitions(Relation parent, std::span<const EmptyPartition> partitions);

} // namespace jsonlake::collection
