#include "collection/segment_store.hpp"

#include "pg/batch_inserter.hpp"
#include "pg/guard.hpp"

extern "C" {
#include "access/genam.h"
#include "access/table.h"
#include "access/toast_internals.h"
#include "catalog/catalog.h"
#include "catalog/index.h"
#include "storage/bufmgr.h"
#include "utils/fmgroids.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::collection {
namespace {

constexpr AttrNumber id_column = 1;
constexpr AttrNumber sequence_column = 2;
constexpr AttrNumber data_column = 3;

// A chunk's row, up to its content.
struct ChunkHeader {
    std::array<char, MAXALIGN(SizeofHeapTupleHeader)> row_header;
    SegmentId id;
    int32 sequence;
    std::array<char, VARHDRSZ> varlena_header;
};

// One chunk fills a page: four times as much as PostgreSQL's own, which is why its reader cannot be used.
constexpr size_t chunk_bytes = MaxHeapTupleSize - sizeof(ChunkHeader);

struct ToastTable {
    Relation table;
    Relation index;
    std::span<Relation> all_indexes; // more than one during REINDEX CONCURRENTLY
    LOCKMODE mode;
};

ToastTable open_toast(Oid toast, LOCKMODE mode) {
    Relation table = table_open(toast, mode);
    Relation *indexes = nullptr;
    int count = 0;
    const int valid = toast_open_indexes(table, mode, &indexes, &count);
    return {table, indexes[valid], std::span(indexes, count), mode};
}

// As in core, a writer keeps its locks, so that a concurrent rebuild of the index waits for this transaction.
void close_toast(const ToastTable &toast) {
    const LOCKMODE released = toast.mode == AccessShareLock ? AccessShareLock : NoLock;
    toast_close_indexes(toast.all_indexes.data(), static_cast<int>(toast.all_indexes.size()), released);
    table_close(toast.table, released);
}

// Visibility is the referring row's business, and no id is used twice while any chunk of it is left.
SysScanDesc scan_chunks(const ToastTable &toast, SegmentId id, int32 first_chunk, int32 last_chunk) {
    std::array<ScanKeyData, 3> keys{};
    ScanKeyInit(keys.data(), id_column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(id));
    ScanKeyInit(&keys[1], sequence_column, BTGreaterEqualStrategyNumber, F_INT4GE, Int32GetDatum(first_chunk));
    ScanKeyInit(&keys[2], sequence_column, BTLessEqualStrategyNumber, F_INT4LE, Int32GetDatum(last_chunk));
    return systable_beginscan_ordered(toast.table, toast.index, SnapshotAny, keys.size(), keys.data());
}

bool is_id_in_use(Oid toast_oid, SegmentId id) {
    const ToastTable toast = open_toast(toast_oid, AccessShareLock);
    SysScanDesc scan = scan_chunks(toast, id, 0, INT32_MAX);
    const bool found = systable_getnext_ordered(scan, ForwardScanDirection) != nullptr;
    systable_endscan_ordered(scan);
    close_toast(toast);
    return found;
}

// The chunk's bytes, or none if it is not the one expected. heap_getattr would trust a damaged row header.
std::string_view chunk_content(HeapTuple tuple, SegmentId id, int32 sequence) {
    if (tuple == nullptr || tuple->t_len < sizeof(ChunkHeader))
        return {};
    const HeapTupleHeaderData *row = tuple->t_data;
    const auto *header = reinterpret_cast<const ChunkHeader *>(row);
    const char *data = header->varlena_header.data();
    const size_t size = tuple->t_len - sizeof(ChunkHeader);
    const bool is_sound = row->t_hoff == offsetof(ChunkHeader, id) && HeapTupleHeaderGetNatts(row) == data_column &&
                          !HeapTupleHasNulls(tuple) && !VARATT_IS_EXTENDED(data) && VARSIZE(data) == VARHDRSZ + size;
    if (!is_sound || header->id != id || header->sequence != sequence)
        return {};
    return {reinterpret_cast<const char *>(header + 1), size};
}

// Keeps the last chunk that it fetched, since a segment's header, its directory and small blocks share chunks.
class ToastSource final : public segment::Source {
public:
    ToastSource(Oid toast, SegmentId id) : toast_(toast), id_(id) {}

    void read(uint64_t offset, std::span<char> into) override {
        if (offset / chunk_bytes == kept_sequence_)
            take({kept_.data(), kept_bytes_}, offset, into);
        if (!into.empty())
            pg::call([&] { fetch(offset, into); });
        segment::require_intact(into.empty(), "a chunk is missing or cut short");
    }

private:
    // Moves `offset` and `into` past what the chunk has of them. Returns whether the next chunk is needed and follows.
    static bool take(std::string_view chunk, uint64 &offset, std::span<char> &into) {
        const size_t copied = chunk.copy(into.data(), into.size(), std::min(offset % chunk_bytes, chunk.size()));
        offset += copied;
        into = into.subspan(copied);
        return !into.empty() && chunk.size() == chunk_bytes;
    }

    void fetch(uint64 offset, std::span<char> &into) {
        CHECK_FOR_INTERRUPTS();
        const ToastTable toast = open_toast(toast_, AccessShareLock);
        auto sequence = static_cast<int32>(offset / chunk_bytes);
        SysScanDesc scan =
            scan_chunks(toast, id_, sequence, static_cast<int32>((offset + into.size() - 1) / chunk_bytes));
        std::string_view chunk;
        do
            chunk = chunk_content(systable_getnext_ordered(scan, ForwardScanDirection), id_, sequence++);
        while (take(chunk, offset, into));
        kept_sequence_ = sequence - 1;
        kept_bytes_ = chunk.copy(kept_.data(), kept_.size());
        systable_endscan_ordered(scan);
        close_toast(toast);
    }

    Oid toast_;
    SegmentId id_;
    uint64 kept_sequence_ = 0;
    size_t kept_bytes_ = 0;
    std::array<char, chunk_bytes> kept_;
};

void insert_chunk(const ToastTable &toast, SegmentId id, int32 sequence, const varlena *data, int options,
                  BulkInsertState bulk_state) {
    std::array values{ObjectIdGetDatum(id), Int32GetDatum(sequence), PointerGetDatum(data)};
    std::array nulls{false, false, false};
    HeapTuple tuple = heap_form_tuple(RelationGetDescr(toast.table), values.data(), nulls.data());
    // Not heap_multi_insert, which cannot hide rows from logical decoding.
    heap_insert(toast.table, tuple, GetCurrentCommandId(true), options | HEAP_INSERT_NO_LOGICAL, bulk_state);
    for (Relation index : toast.all_indexes)
        if (index->rd_index->indisready)
            index_insert(index, values.data(), nulls.data(), &tuple->t_self, toast.table, UNIQUE_CHECK_YES, false,
                         nullptr);
    heap_freetuple(tuple);
    pg::hand_over_wal();
}

} // namespace

SegmentId new_segment_id(Relation relation) {
    const ToastTable toast = open_toast(relation->rd_rel->reltoastrelid, RowExclusiveLock);
    SegmentId id = InvalidOid;
    // A rewrite keeps the ids of toasted values, so those of the table that it copies from are taken too.
    do
        id = GetNewOidWithIndex(toast.table, RelationGetRelid(toast.index), id_column);
    while (OidIsValid(relation->rd_toastoid) && is_id_in_use(relation->rd_toastoid, id));
    close_toast(toast);
    return id;
}

void write_segment(Relation relation, SegmentId id, const segment::Encoded &encoded, int options,
                   WriteProgress &progress) {
    const ToastTable toast = open_toast(relation->rd_rel->reltoastrelid, RowExclusiveLock);
    BulkInsertState bulk_state = pg::begin_bulk_insert();
    auto *chunk = static_cast<varlena *>(palloc(VARHDRSZ + chunk_bytes));

    size_t filled = 0;
    int32 sequence = 0;
    const auto end_chunk = [&] {
        CHECK_FOR_INTERRUPTS();
        SET_VARSIZE(chunk, VARHDRSZ + std::exchange(filled, 0));
        if (sequence++ == progress.chunks) {
            insert_chunk(toast, id, progress.chunks, chunk, options, bulk_state);
            ++progress.chunks;
        }
    };
    for (std::string_view part : encoded.parts) {
        while (!part.empty()) {
            const size_t copied = part.copy(VARDATA(chunk) + filled, chunk_bytes - filled);
            part.remove_prefix(copied);
            if ((filled += copied) == chunk_bytes)
                end_chunk();
        }
    }
    if (filled > 0)
        end_chunk();

    pfree(chunk);
    FreeBulkInsertState(bulk_state);
    close_toast(toast);
}

std::unique_ptr<segment::Segment> open_segment(Oid relation, SegmentId id) {
    const Oid toast = pg::call([&] {
        Relation table = table_open(relation, AccessShareLock);
        const Oid found = table->rd_rel->reltoastrelid;
        table_close(table, AccessShareLock);
        return found;
    });
    return std::make_unique<segment::Segment>(std::make_unique<ToastSource>(toast, id));
}

int64 count_toast_values(Relation relation) {
    const ToastTable toast = open_toast(relation->rd_rel->reltoastrelid, AccessShareLock);
    int64 count = 0;
    for (Datum id = ObjectIdGetDatum(InvalidOid);; ++count) {
        CHECK_FOR_INTERRUPTS();
        ScanKeyData key;
        ScanKeyInit(&key, id_column, BTGreaterStrategyNumber, F_OIDGT, id);
        SysScanDesc scan = systable_beginscan_ordered(toast.table, toast.index, SnapshotAny, 1, &key);
        HeapTuple next = systable_getnext_ordered(scan, ForwardScanDirection);
        bool is_null = next == nullptr;
        if (next != nullptr)
            id = heap_getattr(next, id_column, RelationGetDescr(toast.table), &is_null);
        systable_endscan_ordered(scan);
        if (is_null)
            break;
    }
    close_toast(toast);
    return count;
}

int64 toast_bytes(Relation relation) {
    if (!OidIsValid(relation->rd_rel->reltoastrelid))
        return 0;
    Relation toast = table_open(relation->rd_rel->reltoastrelid, AccessShareLock);
    const int64 pages = RelationGetNumberOfBlocks(toast);
    table_close(toast, AccessShareLock);
    return pages * BLCKSZ;
}

} // namespace jsonlake::collection
