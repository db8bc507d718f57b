// Finds and makes the partitions of a table that is partitioned by day or month: a collection or a materialized view.
#pragma once

#include "pg/postgres.hpp"
#include "json/day.hpp"

#include <optional>
#include <span>

extern "C" {
#include "nodes/parsenodes.h"
#include "partitioning/partdesc.h"
}

namespace jsonlake::collection {

// jsonlake.max_new_partitions
extern int max_new_partitions;

struct DayRange {
    json::Day first;
    json::Day end;

    static DayRange around(json::Day day, bool monthly);
    bool contains(json::Day day) const { return day >= first && day < end; }
    bool operator==(const DayRange &) const = default;
};

bool is_partitioned_by_day(Relation table, AttrNumber day_column);

// Whether a query's entry may be a collection or a materialized view. Locks the table if it is partitioned.
bool is_partitioned_by_date(const RangeTblEntry &entry);

// InvalidOid if there is none.
Oid find_partition(Relation table, PartitionDesc partitions, json::Day day);
Oid find_partition(Relation table, json::Day day);

// Nothing for a partition that is not bounded by two dates.
std::optional<DayRange> partition_range(Oid partition);

// After OWNER TO. Nobody made these tables by hand, so nobody would think of the rights that they keep.
void pass_owner_to_partitions(Relation table);

// Makes the missing partitions that one statement needs, as the table's owner and without making readers wait.
class PartitionMaker {
public:
    // A view's partitions are heap tables. They need no limit, since their days are those of its collection.
    enum class Kind : uint8_t { Collection, View };

    PartitionMaker(Relation table, bool monthly, Kind kind = Kind::Collection)
        : table_(table), monthly_(monthly), kind_(kind) {}

    // The partition for `day`, locked for writing.
    Oid ensure(json::Day day);

    // Many at once are much faster. The days are in order.
    void make_missing(std::span<const json::Day> days);

private:
    Relation table_;
    bool monthly_;
    Kind kind_;
    int made_ = 0;
};

} // namespace jsonlake::collection
