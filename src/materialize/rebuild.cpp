#include "materialize/rebuild.hpp"

#include "materialize/commit_backlog.hpp"
#include "materialize/partition_refresh.hpp"
#include "materialize/pending_changes.hpp"
#include "materialize/refresh.hpp"
#include "materialize/view_writer.hpp"
#include "pg/catalog.hpp"
#include "pg/list.hpp"

#include <set>

extern "C" {
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
}

namespace jsonlake::materialize {
namespace {

// ShareLock waits for writers, and keeps them out. The view's readers are never in the way.
Relation lock_for_refresh(const Definition &definition, LOCKMODE collection_mode) {
    Relation collection = collection::open_collection(definition.collection, collection_mode);
    if (collection_mode == ShareLock)
        find_all_inheritors(definition.collection, ShareLock, nullptr);
    LockRelationOid(definition.table, ExclusiveLock);
    return collection;
}

// The first days of the partitions of the collection and of the view.
const std::set<json::Day> &all_days(const Definition &definition) {
    auto &days = *pg::make_owned<std::set<json::Day>>(CurrentMemoryContext);
    for (const Oid table : {definition.collection, definition.table}) {
        for (const Oid partition_id : pg::each<Oid>(find_inheritance_children(table, AccessShareLock))) {
            if (table == definition.collection)
                require_followable(partition_id);
            if (const auto range = collection::partition_range(partition_id))
                days.insert(range->first);
        }
    }
    return days;
}

// In batches, which is much faster than leaving each to the writer of its day.
void make_partitions(Relation collection, const Definition &definition, const std::set<json::Day> &days) {
    auto &used = *pg::make_owned<std::vector<json::Day>>(CurrentMemoryContext);
    for (const json::Day day : days)
        if (has_pages(definition.collection, day))
            used.push_back(day);
    Relation table = table_open(definition.table, NoLock);
    using collection::PartitionMaker;
    PartitionMaker(table, collection::settings_of(collection)->monthly, PartitionMaker::Kind::View).make_missing(used);
    table_close(table, NoLock);
}

Definition require_definition(Oid oid) {
    Relation table = table_open(oid, AccessShareLock);
    const std::optional<Definition> definition = definition_of(table);
    // It is locked again after its collection, as everywhere else.
    table_close(table, AccessShareLock);
    if (definition)
        return *definition;
    ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
            errmsg("\"%s\" is not a materialized view of a collection", get_rel_name(oid)));
    pg_unreachable();
}

void refresh_whole(const Definition &definition, bool complete) {
    const bool on_demand = definition.mode == Mode::OnDemand;
    // Writers do not touch a view that is refreshed on demand, and their changes are pending until a snapshot sees
    // them.
    Relation collection = lock_for_refresh(definition, on_demand ? AccessShareLock : ShareLock);
    run_refresh([&] {
        if (on_demand && apply_pending_changes(collection, definition, complete))
            return;
        const std::set<json::Day> &days = all_days(definition);
        make_partitions(collection, definition, days);
        for (const json::Day day : days)
            rebuild_partition(collection, day, Views(&definition, 1));
    });
    table_close(collection, NoLock);
}

Datum refresh(FunctionCallInfo fcinfo) {
    PreventCommandIfReadOnly("jsonlake.refresh()");
    pg::require_owner(PG_GETARG_OID(0));
    const Definition definition = require_definition(PG_GETARG_OID(0));
    const bool complete = PG_GETARG_BOOL(1);
    refresh_changed();
    if (definition.mode == Mode::OnCommit)
        apply_backlog();
    if (definition.mode == Mode::OnDemand || complete)
        refresh_whole(definition, complete);
    PG_RETURN_VOID();
}

} // namespace

void replace_outdated_rows(const Definition &definition) {
    require_repeatable(definition);
    refresh_changed();
    // Without the record of its last refresh, its next is a complete one.
    if (definition.mode == Mode::OnDemand)
        return forget_pending_changes(definition.table);
    ereport(NOTICE, errmsg("rebuilding materialized view \"%s\"", get_rel_name(definition.table)));
    refresh_whole(definition, true);
}

void fill_missing_days(const Definition &definition) {
    Relation collection = lock_for_refresh(definition, ShareLock);
    find_all_inheritors(definition.table, ShareLock, nullptr);
    Relation table = table_open(definition.table, NoLock);
    if (!collection::is_partitioned_by_day(table, ViewQuery::of(definition.view).day_column()))
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("\"%s\" is not partitioned by the day column of its view", RelationGetRelationName(table)));
    table_close(table, NoLock);

    run_refresh([&] {
        const std::set<json::Day> &days = all_days(definition);
        if (definition.mode != Mode::OnDemand)
            make_partitions(collection, definition, days);
        for (const json::Day day : days) {
            const bool has_documents = has_pages(definition.collection, day);
            if (has_documents == has_pages(definition.table, day))
                continue;
            if (definition.mode == Mode::OnDemand)
                add_pending_change(definition, day, 0, 1);
            else if (has_documents)
                rebuild_partition(collection, day, Views(&definition, 1));
            else
                clear_partition(definition, day, "TRUNCATE");
        }
    });
    table_close(collection, NoLock);
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_refresh, jsonlake::materialize::refresh)
