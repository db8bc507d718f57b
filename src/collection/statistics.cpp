// Sampling for ANALYZE.
#include "collection/access_method.hpp"
#include "collection/slot.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/relation_cache.hpp"
#include "json/jsonb_writer.hpp"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/vacuum.h"
#include "storage/bufmgr.h"
#include "utils/backend_status.h"
}

namespace jsonlake::collection {
namespace {

// ANALYZE holds its whole sample in memory, where a heap table has only pointers to large values. It ignores all but
// the number of values that are wider than this.
constexpr size_t analyzed_width = 1024;

bool has_statistics_objects(Oid oid) {
    Relation relation = table_open(oid, AccessShareLock);
    const bool found = RelationGetStatExtList(relation) != NIL;
    table_close(relation, AccessShareLock);
    return found;
}

struct Needs {
    bool real_documents; // for an index or a statistics object that has expressions
    int siblings;        // the partitions, this one among them, that share a sample of the parent
};

Needs derive_needs(Relation relation) {
    bool found = has_statistics_objects(RelationGetRelid(relation));
    int siblings = 1;
    if (relation->rd_rel->relispartition) {
        const Oid parent = get_partition_parent(RelationGetRelid(relation), true);
        found |= has_statistics_objects(parent);
        siblings = std::max(list_length(find_inheritance_children(parent, NoLock)), 1);
    }
    for (const Oid index_id : pg::each<Oid>(RelationGetIndexList(relation))) {
        Relation index = index_open(index_id, AccessShareLock);
        found |= RelationGetIndexExpressions(index) != NIL || RelationGetIndexPredicate(index) != NIL;
        index_close(index, AccessShareLock);
    }
    return {found, siblings};
}

pg::RelationCache<Needs> needs_cache(derive_needs, true);

// Only the progress report says whether it is the partition or its parent that is being analyzed.
bool is_sampled_alone(Relation relation) {
    return MyBEEntry != nullptr && MyBEEntry->st_progress_command_target == RelationGetRelid(relation);
}

// One row in this many may be sampled, for the documents of the whole sample to fit in maintenance_work_mem.
uint64 sampling_stride(TableScanDesc scan, const Needs &needs, HeapTuple row, uint64 document_bytes) {
    const uint64 rows_per_page = BLCKSZ / (MAXALIGN(row->t_len) + sizeof(ItemIdData));
    const uint64 table_bytes = reinterpret_cast<HeapScanDesc>(scan)->rs_nblocks * rows_per_page * document_bytes;
    const uint64 sharers = is_sampled_alone(scan->rs_rd) ? 1 : needs.siblings;
    return table_bytes * sharers / (static_cast<uint64>(maintenance_work_mem) * 1024) + 1;
}

Datum too_wide_document() {
    static const json::Bytes varlena = [] {
        json::Bytes bytes;
        bytes.resize(VARHDRSZ);
        json::JsonbWriter::scalar_root(bytes).add_string(std::string(analyzed_width, ' '));
        SET_VARSIZE(bytes.data(), bytes.size());
        return bytes;
    }();
    return PointerGetDatum(varlena.data());
}

// Returns false to leave the row out of the sample. It has been counted all the same.
bool prepare_for_sample(TableScanDesc scan, Slot &slot, double live_rows) {
    if (slot.document_column == InvalidAttrNumber)
        return true;
    slot_getallattrs(slot.outer());
    Datum &datum = slot.outer()->tts_values[slot.document_column - 1];
    const LazyDocument *document =
        slot.outer()->tts_isnull[slot.document_column - 1] ? nullptr : LazyDocument::from(datum);
    if (document == nullptr)
        return true;

    const uint64 average_bytes = pg::entry([&] {
        const segment::Segment &segment = cached_segment(document->relation, document->reference.segment);
        return segment.source_bytes() / std::max(segment.documents(), 1U);
    });
    if (average_bytes <= 2 * analyzed_width)
        return true;
    if (const Needs &needs = needs_cache.get(scan->rs_rd); needs.real_documents) {
        const uint64 stride = sampling_stride(scan, needs, slot.stored_row().base.tuple, average_bytes);
        return static_cast<uint64>(live_rows - 1) % stride == 0;
    }
    datum = pg::entry(too_wide_document);
    return true;
}

// Heap keeps the page locked from one call to the next, but reading a segment takes other locks.
void lock_page(TableScanDesc scan, int mode) {
    LockBuffer(reinterpret_cast<HeapScanDesc>(scan)->rs_cbuf, mode);
}

template <class... Rest>
bool scan_analyze_next_block(TableScanDesc scan, Rest... rest) {
    const bool found = GetHeapamTableAmRoutine()->scan_analyze_next_block(scan, rest...);
    if (found)
        lock_page(scan, BUFFER_LOCK_UNLOCK);
    return found;
}

bool scan_analyze_next_tuple(TableScanDesc scan, TransactionId oldest_xmin, double *live_rows, double *dead_rows,
                             TupleTableSlot *outer) {
    Slot &slot = Slot::of(outer);
    TupleTableSlot *inner = slot.inner();
    do {
        lock_page(scan, BUFFER_LOCK_SHARE);
        const bool found =
            GetHeapamTableAmRoutine()->scan_analyze_next_tuple(scan, oldest_xmin, live_rows, dead_rows, inner);
        slot.show_inner();
        if (!found)
            return false;
        lock_page(scan, BUFFER_LOCK_UNLOCK);
    } while (!prepare_for_sample(scan, slot, *live_rows));
    return true;
}

} // namespace

void install_statistics_callbacks(TableAmRoutine &routine) {
    routine.scan_analyze_next_block = scan_analyze_next_block;
    routine.scan_analyze_next_tuple = scan_analyze_next_tuple;
}

} // namespace jsonlake::collection
