// VACUUM FULL, CLUSTER and compaction. Heap's own copy would keep the references and leave their segments behind.
#include "collection/access_method.hpp"
#include "collection/bulk_writer.hpp"
#include "collection/kept_segments.hpp"
#include "collection/settings.hpp"
#include "collection/slot.hpp"
#include "pg/memory.hpp"
#include "pg/sort.hpp"
#include "segment/shapes.hpp"
#include "json/jsonb_writer.hpp"

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "access/rewriteheap.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
}

namespace jsonlake::collection {
namespace {

// Writes row versions to the new table, keeping their transaction ids and update chains.
class RowWriter {
public:
    RowWriter(Relation old_table, Relation new_table, RewriteState rewrite)
        : new_table_(new_table), descriptor_(RelationGetDescr(old_table)), rewrite_(rewrite),
          document_column_(document_column(descriptor_)), values_(pg::allocate_array<Datum>(descriptor_->natts)),
          nulls_(pg::allocate_array<bool>(descriptor_->natts)) {}

    // `document` is null if the row has none.
    void write(HeapTuple old_row, varlena *document) {
        const Datum datum = PointerGetDatum(document);
        const auto reference = document != nullptr ? shred(new_table_, compaction_command, datum) : std::nullopt;
        reference ? write(old_row, *reference) : write_with(old_row, datum);
        segment_rows_ += reference ? 1 : 0;
    }

    void write(HeapTuple old_row, Reference reference) { write_with(old_row, StoredReference(reference).datum()); }

    uint64 segment_rows() const { return segment_rows_; }
    void end_segment() {
        flush_pending_segment(RelationGetRelid(new_table_));
        segment_rows_ = 0;
    }

private:
    void write_with(HeapTuple old_row, Datum document) {
        heap_deform_tuple(old_row, descriptor_, values_.data(), nulls_.data());
        for (int i = 0; i < descriptor_->natts; ++i)
            nulls_[i] |= TupleDescAttr(descriptor_, i)->attisdropped;
        if (document != 0)
            values_[document_column_ - 1] = document;
        rewrite_heap_tuple(rewrite_, old_row,
                           heap_form_tuple(RelationGetDescr(new_table_), values_.data(), nulls_.data()));
    }

    Relation new_table_;
    TupleDesc descriptor_;
    RewriteState rewrite_;
    AttrNumber document_column_;
    std::span<Datum> values_;
    std::span<bool> nulls_;
    uint64 segment_rows_ = 0;
};

// The first value at `path` as jsonb, or 0.
Datum sort_key(const json::JsonbView &document, const json::Path &path) {
    json::Bytes root;
    json::follow(document, path, [&](const json::JsonbView &value) {
        if (root.empty())
            json::write_jsonb(value, root);
    });
    return root.empty() ? 0 : pg::call([&] { return pg::varlena_datum(root.view()); });
}

// Orders rows by the cluster paths, then by shape, then as they came. The documents go through the sort, since
// fetching them from their segments in another order would be far slower.
class RowSorter {
public:
    explicit RowSorter(std::span<const json::Path> paths) : paths_(paths) {
        const std::span<pg::SortColumn> columns = pg::allocate_array<pg::SortColumn>(column(Document) + 1);
        std::ranges::fill(columns, pg::SortColumn{JSONBOID});
        columns[column(Shape)] = columns[column(Order)] = {INT8OID};
        columns[column(Tid)] = {TIDOID};
        columns[column(Row)] = {BYTEAOID};
        const pg::Sort sort = pg::begin_sort(columns, column(Order) + 1, maintenance_work_mem);
        sort_ = sort.state;
        input_ = MakeSingleTupleTableSlot(sort.descriptor, &TTSOpsVirtual);
        output_ = MakeSingleTupleTableSlot(sort.descriptor, &TTSOpsMinimalTuple);
    }

    void add(HeapTuple row, varlena *document, int shape) {
        Datum *values = ExecClearTuple(input_)->tts_values;
        std::fill_n(input_->tts_isnull, column(Document) + 1, false);
        const json::JsonbView root(pg::varlena_bytes(PointerGetDatum(document)));
        for (size_t i = 0; i < paths_.size(); ++i) {
            values[i] = pg::entry([&] { return sort_key(root, paths_[i]); });
            input_->tts_isnull[i] = values[i] == 0;
        }
        values[column(Shape)] = Int64GetDatum(shape);
        values[column(Order)] = Int64GetDatum(rows_++);
        values[column(Tid)] = PointerGetDatum(&row->t_self);
        values[column(Row)] = pg::varlena_datum({reinterpret_cast<const char *>(row->t_data), row->t_len});
        values[column(Document)] = PointerGetDatum(document);
        tuplesort_puttupleslot(sort_, ExecStoreVirtualTuple(input_));
    }

    void write_all(RowWriter &writer, MemoryContext row_context) {
        tuplesort_performsort(sort_);
        int64 shape = 0;
        // Documents that are like no others are not worth a segment each.
        constexpr uint64 min_class_rows = 50;
        while (tuplesort_gettupleslot(sort_, true, false, output_, nullptr)) {
            CHECK_FOR_INTERRUPTS();
            MemoryContextReset(row_context);
            MemoryContext caller_context = MemoryContextSwitchTo(row_context);
            slot_getallattrs(output_);
            const Datum *values = output_->tts_values;
            const int64 next_shape = DatumGetInt64(values[column(Shape)]);
            if (std::exchange(shape, next_shape) != next_shape && paths_.empty() &&
                writer.segment_rows() >= min_class_rows)
                writer.end_segment();

            const std::string_view bytes = pg::varlena_bytes(values[column(Row)]);
            HeapTupleData row{static_cast<uint32>(bytes.size()),
                              *reinterpret_cast<ItemPointer>(DatumGetPointer(values[column(Tid)])), InvalidOid,
                              static_cast<HeapTupleHeader>(palloc(bytes.size()))};
            bytes.copy(reinterpret_cast<char *>(row.t_data), bytes.size());
            writer.write(&row, PG_DETOAST_DATUM(values[column(Document)]));
            MemoryContextSwitchTo(caller_context);
        }
        tuplesort_end(sort_);
        ExecDropSingleTupleTableSlot(input_);
        ExecDropSingleTupleTableSlot(output_);
    }

private:
    // These follow one column for each path.
    enum Column : uint8_t { Shape, Order, Tid, Row, Document };

    int column(Column which) const { return static_cast<int>(paths_.size()) + which; }

    std::span<const json::Path> paths_;
    TupleTableSlot *input_;
    TupleTableSlot *output_;
    Tuplesortstate *sort_;
    int64 rows_ = 0;
};

// All row versions, in the order of an index or of the table.
class VersionScan {
public:
    VersionScan(Relation table, Relation index) : slot_(table_slot_create(table, nullptr)) {
        if (index == nullptr) {
            table_scan_ = table_beginscan_strat(table, SnapshotAny, 0, nullptr, true, false);
            return;
        }
#if PG_VERSION_NUM >= 180000
        index_scan_ = index_beginscan(table, index, SnapshotAny, nullptr, 0, 0);
#else
        index_scan_ = index_beginscan(table, index, SnapshotAny, 0, 0);
#endif
        index_rescan(index_scan_, nullptr, 0, nullptr, 0);
    }

    Slot *next() {
        CHECK_FOR_INTERRUPTS();
        const bool found = table_scan_ != nullptr ? table_scan_getnextslot(table_scan_, ForwardScanDirection, slot_)
                                                  : index_getnext_slot(index_scan_, ForwardScanDirection, slot_);
        return found ? &Slot::of(slot_) : nullptr;
    }

    void finish() {
        table_scan_ != nullptr ? table_endscan(table_scan_) : index_endscan(index_scan_);
        ExecDropSingleTupleTableSlot(slot_);
    }

private:
    TupleTableSlot *slot_;
    TableScanDesc table_scan_ = nullptr;
    IndexScanDesc index_scan_ = nullptr;
};

HTSV_Result state_of(BufferHeapTupleTableSlot &row, TransactionId oldest_xmin) {
    LockBuffer(row.buffer, BUFFER_LOCK_SHARE);
    const HTSV_Result state = HeapTupleSatisfiesVacuum(row.base.tuple, oldest_xmin, row.buffer);
    LockBuffer(row.buffer, BUFFER_LOCK_UNLOCK);
    return state;
}

// Zero if the row has none.
Datum document_of(Slot &slot) {
    bool is_null = slot.document_column == InvalidAttrNumber;
    const Datum datum = is_null ? 0 : slot_getattr(slot.outer(), slot.document_column, &is_null);
    return is_null ? 0 : datum;
}

const Reference *reference_in(Datum document) {
    const LazyDocument *lazy = document != 0 ? LazyDocument::from(document) : nullptr;
    return lazy != nullptr ? &lazy->reference : nullptr;
}

void copy_segments(KeptSegments &segments, Relation old_table, Relation new_table, TransactionId oldest_xmin) {
    VersionScan versions(old_table, nullptr);
    while (Slot *slot = versions.next())
        if (state_of(slot->stored_row(), oldest_xmin) != HEAPTUPLE_DEAD)
            if (const Datum document = document_of(*slot); document != 0)
                pg::entry([&] { segments.count(reference_in(document)); });
    versions.finish();
    pg::entry([&] { segments.choose_and_copy(old_table, new_table); });
}

void copy_for_cluster(Relation old_table, Relation new_table, Relation index, bool /*use_sort*/,
                      TransactionId oldest_xmin, TransactionId *xid_cutoff, MultiXactId *multi_cutoff, double *kept,
                      double *removed, double *recently_dead) {
    const Settings *settings = settings_of(old_table);
    const auto paths = settings != nullptr ? settings->cluster_paths : std::span<const json::Path>();
    RewriteState rewrite = begin_heap_rewrite(old_table, new_table, oldest_xmin, *xid_cutoff, *multi_cutoff);
    RowWriter writer(old_table, new_table, rewrite);
    RowSorter sorter(paths);
    auto *shapes = pg::allocate(segment::ShapeClasses());
    MemoryContext row_context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake rewrite", ALLOCSET_DEFAULT_SIZES);

    auto &kept_segments = *pg::entry([] { return pg::make_owned<KeptSegments>(CurrentMemoryContext); });
    if (index == nullptr && paths.empty())
        copy_segments(kept_segments, old_table, new_table, oldest_xmin);

    VersionScan versions(old_table, index);
    while (Slot *slot = versions.next()) {
        HeapTuple row = slot->stored_row().base.tuple;
        const HTSV_Result state = state_of(slot->stored_row(), oldest_xmin);
        if (state == HEAPTUPLE_DEAD) {
            // An older version, which was kept back for this one, may turn out to be dead too.
            const double older = rewrite_heap_dead_tuple(rewrite, row) ? 1 : 0;
            *removed += 1 + older;
            *recently_dead -= older;
            continue;
        }
        *kept += 1;
        *recently_dead += state == HEAPTUPLE_RECENTLY_DEAD || state == HEAPTUPLE_DELETE_IN_PROGRESS ? 1 : 0;

        MemoryContextReset(row_context);
        MemoryContext caller_context = MemoryContextSwitchTo(row_context);
        const Datum datum = document_of(*slot);
        const Reference *reference = reference_in(datum);
        if (const auto copied = reference != nullptr ? kept_segments.find(*reference) : std::nullopt) {
            writer.write(row, *copied);
        } else {
            varlena *document = datum != 0 ? PG_DETOAST_DATUM(datum) : nullptr;
            const bool may_move = document != nullptr && index == nullptr;
            const int shape =
                may_move ? shapes->classify(json::JsonbView(pg::varlena_bytes(PointerGetDatum(document)))) : 0;
            // Where all documents are alike and no order is asked for, nothing is sorted.
            may_move && (shape > 0 || !paths.empty()) ? sorter.add(row, document, shape) : writer.write(row, document);
        }
        MemoryContextSwitchTo(caller_context);
    }
    versions.finish();

    sorter.write_all(writer, row_context);
    writer.end_segment();
    end_heap_rewrite(rewrite);
    MemoryContextDelete(row_context);
}

} // namespace

void install_rewrite_callbacks(TableAmRoutine &routine) {
    routine.relation_copy_for_cluster = copy_for_cluster;
}

} // namespace jsonlake::collection
