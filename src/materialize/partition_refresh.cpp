#include "materialize/partition_refresh.hpp"

#include "collection/shared_segment.hpp"
#include "materialize/view_writer.hpp"
#include "pg/memory.hpp"
#include "pg/scratch_context.hpp"

#include <algorithm>
#include <new>

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "utils/array.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::materialize {
namespace {

using collection::SegmentId;
using Document = SourcePartition::Document;
using Writers = std::span<ViewWriter>;

// Their old rows are held in memory, as are those of a segment's documents.
constexpr size_t max_compared_inline_documents = 1024;

bool refreshing = false;

// Calls `body` with a writer for each view, and again for as long as other transactions get in the way.
template <class Body>
void write_views(const SourcePartition &source, Views views, Body body) {
    for (bool is_done = views.empty(); !is_done;) {
        CommandCounterIncrement();
        UpdateActiveSnapshotCommandId();
        pg::in_scratch_context([&] {
            ViewWriter *const first = pg::allocate_array<ViewWriter>(views.size()).data();
            ViewWriter *end = first;
            // Dropping a view does not wait for the collection's writers.
            for (const Definition &view : views)
                if (Relation table = try_table_open(view.table, RowExclusiveLock))
                    new (end++) ViewWriter(table, view, source.days(), source.monthly());
            const Writers writers(first, end);
            body(writers);
            is_done = true;
            for (ViewWriter &writer : writers)
                is_done &= writer.finish();
        });
        if (!is_done) {
            PopActiveSnapshot();
            PushCopiedSnapshot(GetLatestSnapshot());
        }
    }
}

// Calls `visit` with each writer and a tid[] of `rows`. All of them read the segment through one reader.
template <class Visit>
void pass_over(const SourcePartition &source, SegmentId segment, Rows rows, Writers writers, Visit visit) {
    pg::in_scratch_context([&] {
        const std::span<Datum> items = pg::allocate_array<Datum>(rows.size());
        std::ranges::transform(rows, items.begin(), [](const ItemPointerData &row) { return PointerGetDatum(&row); });
        ArrayType *tids = construct_array(items.data(), static_cast<int>(items.size()), TIDOID, sizeof(ItemPointerData),
                                          false, TYPALIGN_SHORT);
        if (writers.size() > 1)
            collection::share_segment(source.oid(), segment);
        for (ViewWriter &writer : writers)
            visit(writer, PointerGetDatum(tids));
        collection::stop_sharing_segment();
    });
}

// A segment's rows are written one after another, so bisection finds its end. Any other split is only slower.
void add_rows(SourcePartition &source, Writers writers, Rows rows) {
    while (!rows.empty()) {
        const SegmentId segment = source.segment_of(rows.front());
        const Rows others = rows.first(std::min(rows.size(), max_batch_rows)).subspan(1);
        const auto end = std::ranges::partition_point(
            others, [&](ItemPointerData row) { return source.segment_of(row) == segment; });
        const size_t count = 1 + (end - others.begin());
        pass_over(source, segment, rows.first(count), writers,
                  [](ViewWriter &writer, Datum tids) { writer.add(tids); });
        rows = rows.subspan(count);
    }
}

// By segment, but with the documents of one key together, since their rows cannot be told apart.
std::span<const Document> find_documents(SourcePartition &source, const DocumentSet &keys) {
    auto &documents = *pg::make_owned<std::vector<Document>>(CurrentMemoryContext);
    source.find(keys, documents);
    const std::span<SegmentId> segments = pg::allocate_array<SegmentId>(keys.size());
    for (const Document &document : documents)
        segments[document.key] = std::max(segments[document.key], document.segment);
    for (Document &document : documents)
        document.segment = segments[document.key];
    std::ranges::sort(documents, {},
                      [](const Document &document) { return std::pair(document.segment, document.key); });
    return documents;
}

std::span<const uint32> find_vanished(const DocumentSet &keys, std::span<const Document> documents) {
    const std::span<bool> is_present = pg::allocate_array<bool>(keys.size());
    for (const Document &document : documents)
        is_present[document.key] = true;
    const std::span<uint32> vanished = pg::allocate_array<uint32>(keys.size());
    size_t count = 0;
    for (uint32 key = 0; key < keys.size(); ++key)
        if (!is_present[key])
            vanished[count++] = key;
    return vanished.first(count);
}

void replace_rows(const SourcePartition &source, Writers writers, std::span<const Document> documents) {
    const std::span<ItemPointerData> rows = pg::allocate_array<ItemPointerData>(documents.size());
    const std::span<uint32> keys = pg::allocate_array<uint32>(documents.size());
    while (!documents.empty()) {
        const SegmentId segment = documents.front().segment;
        const size_t max_keys = OidIsValid(segment) ? documents.size() : max_compared_inline_documents;
        size_t row_count = 0;
        size_t key_count = 0;
        for (const Document &document : documents) {
            const bool is_new_key = key_count == 0 || keys[key_count - 1] != document.key;
            if (document.segment != segment || (is_new_key && key_count == max_keys))
                break;
            if (is_new_key)
                keys[key_count++] = document.key;
            rows[row_count++] = document.row;
        }
        pass_over(source, segment, rows.first(row_count), writers,
                  [&](ViewWriter &writer, Datum tids) { writer.replace(keys.first(key_count), tids); });
        documents = documents.subspan(row_count);
    }
}

} // namespace

void run_refresh(void (*body)(void *), void *argument) {
    if (refreshing)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("the query of a materialized view cannot change a collection or refresh a view"));
    CommandCounterIncrement();
    PushCopiedSnapshot(GetLatestSnapshot());
    refreshing = true;
    PG_TRY();
    {
        pg::in_scratch_context([&] { pg::entry([&] { body(argument); }); });
    }
    PG_FINALLY();
    {
        refreshing = false;
        collection::stop_sharing_segment();
    }
    PG_END_TRY();
    PopActiveSnapshot();
    CommandCounterIncrement();
}

bool is_refreshing() {
    return refreshing;
}

void add_documents(SourcePartition &source, Views views, Rows rows) {
    write_views(source, views, [&](Writers writers) { add_rows(source, writers, rows); });
}

void reconcile_documents(SourcePartition &source, Views views, const DocumentSet &documents) {
    write_views(source, views, [&](Writers writers) {
        const std::span<const Document> present = find_documents(source, documents);
        const std::span<const uint32> vanished = find_vanished(documents, present);
        for (ViewWriter &writer : writers) {
            writer.locate(documents);
            writer.remove(vanished);
        }
        replace_rows(source, writers, present);
    });
}

void rebuild_partition(Relation collection, json::Day day, Views views) {
    SourcePartition source(collection, day);
    write_views(source, views, [&](Writers writers) {
        for (ViewWriter &writer : writers)
            writer.remove_all();
        source.scan([&](Rows rows) { add_rows(source, writers, rows); });
    });
    source.close();
}

} // namespace jsonlake::materialize
