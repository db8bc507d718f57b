#include "materialize/refresh.hpp"

#include "materialize/change_log.hpp"
#include "materialize/commit_backlog.hpp"
#include "materialize/partition_refresh.hpp"
#include "materialize/pending_changes.hpp"
#include "materialize/view_writer.hpp"
#include "pg/scratch_context.hpp"

#include <algorithm>

extern "C" {
#include "access/table.h"
#include "utils/array.h"
}

namespace jsonlake::materialize {
namespace {

using Changes = std::span<const Change>;

bool has_any(Changes changes, Change::Kind kind) {
    return std::ranges::find(changes, kind, &Change::kind) != changes.end();
}

// This transaction keeps readers out of the collection's partition already, so it may do the same to the views'.
void follow_replacement(Relation collection, const SourcePartition &source) {
    const json::Day day = source.days().first;
    for (const Definition &view : definitions_on(collection)) {
        if (view.mode == Mode::OnDemand && source.exists())
            add_pending_change(view, day, 0, 1);
        else
            clear_partition(view, day, source.exists() ? "TRUNCATE" : "DROP TABLE");
        if (view.mode == Mode::OnDemand && !source.exists())
            forget_pending_changes(view.table, source.days());
    }
    if (has_pages(RelationGetRelid(collection), day))
        for (const Mode mode : {Mode::OnStatement, Mode::OnCommit})
            rebuild_partition(collection, day, definitions_on(collection, mode));
}

// Calls `visit` with the keys of the changed documents, in sets of bounded size.
template <class Visit>
void for_each_set(SourcePartition &source, Changes changes, Visit visit) {
    while (!changes.empty()) {
        pg::in_scratch_context([&] {
            DocumentSet &documents = *pg::make_owned<DocumentSet>(CurrentMemoryContext);
            for (; !changes.empty() && documents.bytes() < DocumentSet::max_bytes; changes = changes.subspan(1))
                source.add_key(changes.front().row, documents);
            visit(documents);
        });
    }
}

void follow_now(Views views, SourcePartition &source, Changes changes) {
    if (views.empty())
        return;
    if (has_any(changes, Change::Kind::RowRemoved))
        return for_each_set(source, changes, [&](const DocumentSet &set) { reconcile_documents(source, views, set); });
    auto &rows = *pg::make_owned<std::vector<ItemPointerData>>(CurrentMemoryContext, changes.size());
    std::ranges::transform(changes, rows.begin(), &Change::row);
    add_documents(source, views, rows);
}

void note_for_later(Relation collection, SourcePartition &source, Changes changes) {
    const bool has_backlog = !definitions_on(collection, Mode::OnCommit).empty();
    const Views on_demand = definitions_on(collection, Mode::OnDemand);
    // Where a view has no rows yet, all of the partition is to be added, and the ids would say nothing more.
    const std::span<Definition> wanting_ids = pg::allocate_array<Definition>(on_demand.size());
    size_t count = 0;
    for (const Definition &view : on_demand) {
        if (has_pages(view.table, source.days().first))
            wanting_ids[count++] = view;
        else
            add_pending_change(view, source.days().first, 0, std::ssize(changes));
    }
    if (!has_backlog && count == 0)
        return;

    const auto note_day = [&](json::Day day, Datum ids) {
        const int documents = ARR_DIMS(DatumGetArrayTypeP(ids))[0];
        if (has_backlog)
            add_to_backlog(RelationGetRelid(collection), day, ids, documents);
        for (const Definition &view : wanting_ids.first(count))
            add_pending_change(view, day, ids, documents);
    };
    for_each_set(source, changes, [&](const DocumentSet &documents) { documents.for_each_day(note_day); });
}

// The changes are all to one partition.
void follow(Relation collection, Changes changes) {
    SourcePartition source(collection, changes.front().first_day);
    if (has_any(changes, Change::Kind::PartitionReplaced)) {
        follow_replacement(collection, source);
    } else if (source.exists()) {
        follow_now(definitions_on(collection, Mode::OnStatement), source, changes);
        note_for_later(collection, source, changes);
    }
    source.close();
}

auto partition_of(const Change &change) {
    return std::pair(change.collection, change.first_day);
}

void follow_all() {
    auto &all = *pg::make_owned<std::vector<Change>>(CurrentMemoryContext, take_changes());
    if (!std::ranges::is_sorted(all, {}, partition_of))
        std::ranges::stable_sort(all, {}, partition_of);
    for (Changes left = all; !left.empty();) {
        const Changes changes(left.begin(), std::ranges::upper_bound(left, partition_of(left[0]), {}, partition_of));
        left = left.subspan(changes.size());
        // It may have been dropped along with its partitions.
        if (Relation collection = try_table_open(changes.front().collection, AccessShareLock)) {
            if (collection::settings_of(collection) != nullptr)
                pg::in_scratch_context([&] { follow(collection, changes); });
            table_close(collection, NoLock);
        }
    }
}

Datum refresh_trigger(FunctionCallInfo fcinfo) {
    require_trigger_call(fcinfo);
    refresh_changed();
    return PointerGetDatum(nullptr);
}

} // namespace

void refresh_changed() {
    if (has_changes_since())
        run_refresh([] { follow_all(); });
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_refresh_trigger, jsonlake::materialize::refresh_trigger)
