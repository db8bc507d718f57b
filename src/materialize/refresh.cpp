#include "materialize/refresh.hpp"

#include "collection/settings.hpp"
#include "materialize/change_log.hpp"
#include "materialize/view_writer.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "pg/sql.hpp"

#include <algorithm>
#include <functional>

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
#include "catalog/pg_inherits.h"
#include "commands/trigger.h"
#include "storage/bufmgr.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::materialize {
namespace {

using collection::DayRange;
using Changes = std::span<const Change>;

// Bounds the arrays of ids and TIDs.
constexpr size_t max_batch_rows = 1 << 18;

// The rows must not depend on who wrote the documents.
void fix_settings() {
    constexpr auto settings = std::to_array<std::pair<const char *, const char *>>({
        {"TimeZone", "UTC"},
        {"DateStyle", "ISO, MDY"},
        {"IntervalStyle", "postgres"},
        {"extra_float_digits", "1"},
        {"bytea_output", "hex"},
        {"lc_monetary", "C"},
        {"lc_numeric", "C"},
        {"lc_time", "C"},
        {"jit", "off"},
        {"row_security", "on"},
        {"session_replication_role", "origin"},
        {"jsonlake.column_scan", "on"},
    });
    for (const auto &[name, value] : settings)
        pg::set_locally(name, value);
}

// Calls `body` with a writer for the view, as the view's owner and in a memory context that ends with the call.
template <class Body>
void write_view(const Definition &definition, bool monthly, Body body) {
    Relation table = try_table_open(definition.table, RowExclusiveLock);
    if (table == nullptr)
        return;
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake refresh", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    // Whatever the isolation level: the documents are locked, and their rows may be newer than the transaction.
    CommandCounterIncrement();
    PushCopiedSnapshot(GetLatestSnapshot());

    pg::run_as(table->rd_rel->relowner, [&] {
        fix_settings();
        ViewWriter writer(table, definition, monthly);
        body(writer);
    });

    PopActiveSnapshot();
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    table_close(table, NoLock);
}

// The changes to one partition of a collection.
class PartitionRefresh {
public:
    PartitionRefresh(Relation collection, const collection::Settings &settings, json::Day first_day)
        : definitions_(definitions_on(collection)), monthly_(settings.monthly),
          days_(DayRange::around(first_day, monthly_)), partition_(collection::find_partition(collection, first_day)) {}

    void replace() {
        for_each_view([&](ViewWriter &view) {
            view.clear_partition(OidIsValid(partition_) ? "TRUNCATE" : "DROP TABLE", days_.first);
            if (OidIsValid(partition_))
                view.add(days_, 0);
        });
    }

    void remove(Changes rows) {
        const std::span<ArrayBuildState *> ids_by_day = pg::allocate_array<ArrayBuildState *>(days_.end - days_.first);
        Relation partition = table_open(partition_, AccessShareLock);
        const collection::Settings &settings = *collection::settings_of(partition);
        TupleTableSlot *slot = table_slot_create(partition, nullptr);
        for (Change change : rows) {
            if (!table_tuple_fetch_row_version(partition, &change.row, SnapshotAny, slot))
                elog(ERROR, "could not fetch a changed row of \"%s\"", RelationGetRelationName(partition));
            bool is_null = false;
            const json::Day day = DatumGetDateADT(slot_getattr(slot, settings.day_column, &is_null));
            const Datum id = slot_getattr(slot, settings.id_column, &is_null);
            ArrayBuildState *&ids = ids_by_day[day - days_.first];
            ids = accumArrayResult(ids, id, is_null, TEXTOID, CurrentMemoryContext);
        }
        ExecDropSingleTupleTableSlot(slot);
        table_close(partition, NoLock);

        for_each_view([&](ViewWriter &view) {
            for (json::Day day = days_.first; day < days_.end; ++day)
                if (ArrayBuildState *ids = ids_by_day[day - days_.first])
                    view.remove(day, makeMdArrayResult(ids, 1, &ids->nelems, std::array{1}.data(), CurrentMemoryContext,
                                                       false));
        });
    }

    // Rows that have been removed since are not found.
    void add(Changes rows) {
        const std::span<Datum> tids = pg::allocate_array<Datum>(rows.size());
        std::ranges::transform(rows, tids.begin(), [](const Change &change) { return PointerGetDatum(&change.row); });
        ArrayType *array = construct_array(tids.data(), static_cast<int>(tids.size()), TIDOID, sizeof(ItemPointerData),
                                           false, TYPALIGN_SHORT);
        for_each_view([&](ViewWriter &view) { view.add(days_, PointerGetDatum(array)); });
    }

    void apply(Changes changes) {
        if (changes.front().kind == Change::Kind::PartitionReplaced)
            return replace();
        MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake changes", ALLOCSET_DEFAULT_SIZES);
        MemoryContext caller_context = MemoryContextSwitchTo(context);
        while (!changes.empty() && OidIsValid(partition_)) {
            const Changes batch = take_while(changes, max_batch_rows, &Change::kind);
            batch.front().kind == Change::Kind::RowRemoved ? remove(batch) : add(batch);
            MemoryContextReset(context);
        }
        MemoryContextSwitchTo(caller_context);
        MemoryContextDelete(context);
    }

    // Takes the first changes that agree in `key`.
    template <class Key>
    static Changes take_while(Changes &changes, size_t limit, Key key) {
        size_t count = 1;
        while (count < std::min(changes.size(), limit) &&
               std::invoke(key, changes[count]) == std::invoke(key, changes[0]))
            ++count;
        return std::exchange(changes, changes.subspan(count)).first(count);
    }

private:
    template <class Body>
    void for_each_view(const Body &body) {
        for (const Definition &definition : definitions_)
            write_view(definition, monthly_, body);
    }

    std::span<const Definition> definitions_;
    bool monthly_;
    DayRange days_;
    Oid partition_;
};

auto partition_of(const Change &change) {
    return std::pair(change.collection, change.first_day);
}

// By partition. Within one, a replacement covers all the rest, and an id's old rows go before its new ones come.
Changes take_sorted_changes() {
    auto &changes = *pg::make_owned<std::vector<Change>>(CurrentMemoryContext, take_changes());
    const auto order = [](const Change &change) {
        return std::pair(partition_of(change), -static_cast<int>(change.kind));
    };
    if (!std::ranges::is_sorted(changes, {}, order))
        std::ranges::stable_sort(changes, {}, order);
    return changes;
}

Datum refresh_trigger(FunctionCallInfo fcinfo) {
    require_trigger_call(fcinfo);
    refresh_changed();
    return PointerGetDatum(nullptr);
}

struct LockedCollection {
    bool monthly;
    List *partitions;
};

// Waits for writers, whose changes would otherwise be added twice or never.
LockedCollection lock_for_rebuild(const Definition &definition) {
    Relation collection = collection::open_collection(definition.collection, ShareLock);
    const LockedCollection locked{collection::settings_of(collection)->monthly,
                                  list_delete_first(find_all_inheritors(definition.collection, ShareLock, nullptr))};
    table_close(collection, NoLock);
    LockRelationOid(definition.table, ExclusiveLock);
    for (int i = 0; i < list_length(locked.partitions); ++i)
        require_followable(list_nth_oid(locked.partitions, i));
    return locked;
}

DayRange days_of(Oid partition) {
    return collection::partition_range(partition).value_or(DayRange{});
}

bool has_pages(Oid partition) {
    if (!OidIsValid(partition))
        return false;
    Relation table = table_open(partition, ShareLock);
    const bool found = RelationGetNumberOfBlocks(table) > 0;
    table_close(table, NoLock);
    return found;
}

void rebuild(const Definition &definition) {
    const auto [monthly, partitions] = lock_for_rebuild(definition);
    write_view(definition, monthly, [](ViewWriter &view) { view.remove_all(); });
    for (int i = 0; i < list_length(partitions); ++i) {
        const DayRange days = days_of(list_nth_oid(partitions, i));
        write_view(definition, monthly, [&](ViewWriter &view) { view.add(days, 0); });
    }
}

Datum refresh(FunctionCallInfo fcinfo) {
    const Oid oid = PG_GETARG_OID(0);
    PreventCommandIfReadOnly("jsonlake.refresh()");
    pg::require_owner(oid);
    Relation table = table_open(oid, AccessShareLock);
    const std::optional<Definition> definition = definition_of(table);
    table_close(table, NoLock);
    if (!definition)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a materialized view of a collection", get_rel_name(oid)));
    refresh_changed();
    if (PG_GETARG_BOOL(1))
        rebuild(*definition); // NOLINT(bugprone-unchecked-optional-access): ereport does not return
    PG_RETURN_VOID();
}

} // namespace

void fill_missing_days(const Definition &definition) {
    const auto [monthly, partitions] = lock_for_rebuild(definition);
    Relation table = table_open(definition.table, NoLock);
    const bool is_partitioned = table->rd_rel->relkind == RELKIND_PARTITIONED_TABLE &&
                                collection::is_partitioned_by_day(table, ViewQuery::of(definition.view).day_column());
    if (!is_partitioned)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("\"%s\" is not partitioned by the day column of its view", RelationGetRelationName(table)));
    for (int i = 0; i < list_length(partitions); ++i) {
        const DayRange days = days_of(list_nth_oid(partitions, i));
        const bool has_documents = has_pages(list_nth_oid(partitions, i));
        if (has_documents != has_pages(collection::find_partition(table, days.first)))
            write_view(definition, monthly, [&](ViewWriter &view) {
                has_documents ? view.add(days, 0) : view.clear_partition("TRUNCATE", days.first);
            });
    }
    table_close(table, NoLock);
}

void refresh_changed() {
    if (!has_changes_since())
        return;
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake change log", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    for (Changes changes = pg::entry(take_sorted_changes); !changes.empty();) {
        const Changes of_partition = PartitionRefresh::take_while(changes, changes.size(), partition_of);
        // It may have been dropped along with its partitions.
        if (Relation collection = try_table_open(of_partition.front().collection, AccessShareLock)) {
            if (const collection::Settings *settings = collection::settings_of(collection))
                PartitionRefresh(collection, *settings, of_partition.front().first_day).apply(of_partition);
            table_close(collection, NoLock);
        }
    }
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(context);
    CommandCounterIncrement();
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_refresh_trigger, jsonlake::materialize::refresh_trigger)
JSONLAKE_SQL_FUNCTION(jsonlake_refresh, jsonlake::materialize::refresh)
