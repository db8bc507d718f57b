#include "materialize/pending_changes.hpp"

#include "materialize/partition_refresh.hpp"
#include "materialize/replay.hpp"
#include "materialize/stored_rows.hpp"
#include "pg/catalog.hpp"

#include <array>

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/namespace.h"
#include "storage/lmgr.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/timestamp.h"
}

namespace jsonlake::materialize {
namespace {

// Both begin with the view's table and the day, and have an index on the former.
constexpr const char *changes_table = "view_changes";
constexpr const char *ids_table = "view_change_ids";
enum Column : uint8_t { name_column = 1, day_column, ids_column };

// Null while the extension is being dropped.
Relation open_log(const char *name) {
    return try_table_open(get_relname_relid(name, get_namespace_oid("jsonlake", true)), RowExclusiveLock);
}

void append(const char *log_name, std::initializer_list<std::optional<Datum>> columns) {
    Relation log = open_log(log_name);
    if (log == nullptr || RelationGetNumberOfAttributes(log) != std::ssize(columns))
        elog(ERROR, "table jsonlake.%s does not match the jsonlake library", log_name);
    std::array<Datum, 4> values{};
    std::array<bool, 4> nulls{};
    for (size_t i = 0; const std::optional<Datum> &column : columns) {
        values[i] = column.value_or(0);
        nulls[i++] = !column;
    }
    CatalogTupleInsert(log, heap_form_tuple(RelationGetDescr(log), values.data(), nulls.data()));
    table_close(log, NoLock);
}

struct Entry {
    Relation log;
    HeapTuple row;
    std::optional<json::Day> day;
};

template <class Visit>
void for_each_entry(const char *log_name, Oid table, Snapshot snapshot, Visit visit) {
    Relation log = open_log(log_name);
    if (log == nullptr)
        return;
    ScanKeyData key;
    ScanKeyInit(&key, name_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(table));
    const List *indexes = RelationGetIndexList(log);
    SysScanDesc scan =
        systable_beginscan(log, indexes != NIL ? linitial_oid(indexes) : InvalidOid, indexes != NIL, snapshot, 1, &key);
    while (HeapTuple row = systable_getnext(scan)) {
        CHECK_FOR_INTERRUPTS();
        bool is_null = false;
        const Datum day = heap_getattr(row, day_column, RelationGetDescr(log), &is_null);
        visit(Entry{log, row, is_null ? std::nullopt : std::optional(DatumGetDateADT(day))});
    }
    systable_endscan(scan);
    table_close(log, NoLock);
}

// A registered copy, which stays as it is while the active one advances.
Snapshot hold(Snapshot snapshot) {
    PushCopiedSnapshot(snapshot);
    Snapshot held = RegisterSnapshot(GetActiveSnapshot());
    PopActiveSnapshot();
    return held;
}

// The record of the last refresh. If that came after the transaction's snapshot, so did the rows that it wrote.
void require_seen(const Entry &record, Oid table) {
    if (!IsolationUsesXactSnapshot())
        return;
    TupleTableSlot *slot = table_slot_create(record.log, nullptr);
    if (!table_tuple_fetch_row_version(record.log, &record.row->t_self, GetTransactionSnapshot(), slot))
        report_concurrent_refresh(table);
    ExecDropSingleTupleTableSlot(slot);
}

void remove_entries(Oid table, Snapshot snapshot, std::optional<collection::DayRange> days) {
    for (const char *log_name : {changes_table, ids_table}) {
        for_each_entry(log_name, table, snapshot, [&](const Entry &entry) {
            if (!days || (entry.day && days->contains(*entry.day)))
                simple_heap_delete(entry.log, &entry.row->t_self);
        });
    }
}

} // namespace

void add_pending_change(const Definition &view, json::Day day, Datum ids, int64 changes) {
    const Datum name = ObjectIdGetDatum(view.table);
    append(changes_table,
           {name, DateADTGetDatum(day), Int64GetDatum(changes), TimestampTzGetDatum(GetCurrentTimestamp())});
    if (ids != 0)
        append(ids_table, {name, DateADTGetDatum(day), ids});
}

bool apply_pending_changes(Relation collection, const Definition &view, bool complete) {
    Snapshot snapshot = hold(GetActiveSnapshot());
    auto &without_ids = *pg::make_owned<std::map<json::Day, int64>>(CurrentMemoryContext); // by partition
    bool is_known = false;
    for_each_entry(changes_table, view.table, snapshot, [&](const Entry &entry) {
        if (entry.day) {
            ++without_ids[first_day_of(collection, *entry.day)];
        } else {
            require_seen(entry, view.table);
            is_known = true;
        }
    });
    const auto count_of = [&](const Entry &entry) -> int64 & {
        return without_ids[first_day_of(collection, entry.day.value_or(0))];
    };

    const bool applies = is_known && !complete;
    if (applies) {
        for_each_entry(ids_table, view.table, snapshot, [&](const Entry &entry) { --count_of(entry); });
        auto *replay = pg::make_owned<Replay>(CurrentMemoryContext, collection, Views(&view, 1));
        for_each_entry(ids_table, view.table, snapshot, [&](const Entry &entry) {
            bool is_null = false;
            if (entry.day && count_of(entry) == 0)
                replay->add(*entry.day, heap_getattr(entry.row, ids_column, RelationGetDescr(entry.log), &is_null));
        });
        replay->flush();
        for (const auto &[day, count] : without_ids)
            if (count != 0)
                rebuild_partition(collection, day, Views(&view, 1));
    }
    remove_entries(view.table, snapshot, std::nullopt);
    UnregisterSnapshot(snapshot);
    append(changes_table,
           {ObjectIdGetDatum(view.table), std::nullopt, std::nullopt, TimestampTzGetDatum(GetCurrentTimestamp())});
    return applies;
}

void forget_pending_changes(Oid table, std::optional<collection::DayRange> days) {
    LockRelationOid(table, ExclusiveLock);
    PushCopiedSnapshot(GetLatestSnapshot());
    remove_entries(table, GetActiveSnapshot(), days);
    PopActiveSnapshot();
}

} // namespace jsonlake::materialize
