#include "materialize/statistics.hpp"

#include "pg/catalog.hpp"
#include "pg/list.hpp"
#include "pg/scratch_context.hpp"
#include "pg/sql.hpp"

#include <cmath>
#include <map>
#include <optional>

extern "C" {
#include "access/htup_details.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/vacuum.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace jsonlake::materialize {
namespace {

constexpr double stale_share = 0.1;

// A full sample would add a quarter to a load. Autovacuum takes one of each partition later.
constexpr int max_statistics_target = 10;

std::map<Oid, std::map<Oid, uint64>> changed_rows; // by table and partition

// As of the last analysis. Nothing if the table is gone.
std::optional<double> counted_rows(Oid table) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(table));
    if (!HeapTupleIsValid(row))
        return std::nullopt;
    const double rows = std::max(reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->reltuples, 0.0F);
    ReleaseSysCache(row);
    return rows;
}

bool analyze_if_stale(Oid table, double changes) {
    if (changes <= stale_share * counted_rows(table).value_or(INFINITY) ||
        !ConditionalLockRelationOid(table, ShareUpdateExclusiveLock) || !counted_rows(table))
        return false;
    VacuumParams parameters{};
    parameters.options = VACOPT_ANALYZE;
    parameters.log_min_duration = -1;
    CommandCounterIncrement();
    PushActiveSnapshot(GetLatestSnapshot());
    pg::run_as(pg::relation_owner(table), [&] {
        pg::set_locally("default_statistics_target",
                        psprintf("%d", std::min(default_statistics_target, max_statistics_target)));
        analyze_rel(table, nullptr, &parameters, NIL, true, nullptr);
    });
    PopActiveSnapshot();
    CommandCounterIncrement();
    return true;
}

void analyze_parent(Oid table) {
    const List *partitions = find_inheritance_children(table, NoLock);
    double rows = 0;
    for (const Oid partition_id : pg::each<Oid>(partitions))
        rows += counted_rows(partition_id).value_or(0);
    const double changes = std::abs(rows - counted_rows(table).value_or(0));
    if (changes <= stale_share * counted_rows(table).value_or(0))
        return;
    for (const Oid partition_id : pg::each<Oid>(partitions))
        if (!ConditionalLockRelationOid(partition_id, AccessShareLock))
            return;
    analyze_if_stale(table, changes);
}

} // namespace

void count_changed_rows(Oid table, Oid partition, uint64 rows) {
    changed_rows[table][partition] += rows;
}

void analyze_changed_views() {
    for (const auto &entry : changed_rows) {
        pg::in_scratch_context([&] {
            bool has_analyzed = false;
            for (const auto &[partition, rows] : entry.second)
                has_analyzed |= analyze_if_stale(partition, static_cast<double>(rows));
            if (has_analyzed)
                analyze_parent(entry.first);
        });
    }
}

void forget_changed_rows() {
    changed_rows.clear();
}

} // namespace jsonlake::materialize
