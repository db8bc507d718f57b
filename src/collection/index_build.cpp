// Building indexes. Heap's scans for that read raw tuples, and would index references in place of documents.
#include "collection/access_method.hpp"
#include "collection/slot.hpp"
#include "pg/memory.hpp"

#include <array>

extern "C" {
#include "access/genam.h"
#include "access/heapam.h"
#include "catalog/index.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
#include "utils/tuplesort.h"
}

namespace jsonlake::collection {
namespace {

// Computes what an index holds for one row of a table.
class KeyFormer {
public:
    KeyFormer(Relation table, IndexInfo *info)
        : info_(info), estate_(CreateExecutorState()), slot_(table_slot_create(table, nullptr)),
          predicate_(ExecPrepareQual(info->ii_Predicate, estate_)), column_(document_column(RelationGetDescr(table))) {
        GetPerTupleExprContext(estate_)->ecxt_scantuple = slot_;
        if (std::ranges::count(std::span(info->ii_IndexAttrNumbers, info->ii_NumIndexAttrs), column_) == 0)
            members_ = pg::entry(
                [&] { return find_members_read(list_concat_copy(info->ii_Expressions, info->ii_Predicate), column_); });
        scratch_ = pg::entry([&] { return pg::make_owned<json::Bytes>(estate_->es_query_cxt); });
    }

    TupleTableSlot *slot() { return slot_; }
    Datum *values() { return values_.data(); }
    bool *nulls() { return nulls_.data(); }

    // Returns false if the row in slot() does not belong in a partial index.
    bool form() {
        ResetPerTupleExprContext(estate_);
        if (!members_.empty())
            prune_document();
        if (!ExecQual(predicate_, GetPerTupleExprContext(estate_)))
            return false;
        FormIndexDatum(info_, slot_, estate_, values(), nulls());
        return true;
    }

    void finish() {
        ExecDropSingleTupleTableSlot(slot_);
        FreeExecutorState(estate_);
        info_->ii_ExpressionsState = NIL;
        info_->ii_PredicateState = nullptr;
    }

private:
    // An index on one path need not build the rest of each document.
    void prune_document() {
        bool is_null = false;
        const Datum datum = slot_getattr(slot_, column_, &is_null);
        const LazyDocument *document = is_null ? nullptr : LazyDocument::from(datum);
        if (document == nullptr)
            return;
        MemoryContext caller_context = MemoryContextSwitchTo(GetPerTupleMemoryContext(estate_));
        pg::entry([&] {
            scratch_->clear();
            segment::assemble(document->value(), members_, *scratch_);
        });
        slot_->tts_values[column_ - 1] = pg::varlena_datum(scratch_->view());
        MemoryContextSwitchTo(caller_context);
    }

    IndexInfo *info_;
    EState *estate_;
    TupleTableSlot *slot_;
    ExprState *predicate_;
    AttrNumber column_;
    std::span<const json::Step> members_;
    json::Bytes *scratch_;
    std::array<Datum, INDEX_MAX_KEYS> values_{};
    std::array<bool, INDEX_MAX_KEYS> nulls_{};
};

struct Build {
    Relation table;
    const TableAmRoutine *own_routine;
    HeapScanDesc scan;
    KeyFormer keys;
    IndexBuildCallback callback;
    void *callback_state;
};

void add_row(Relation index, ItemPointer tid, Datum * /*values*/, bool * /*nulls*/, bool is_alive, void *state) {
    Build &build = *static_cast<Build *>(state);
    // An index expression may query the table, and may cause its cache entry to be rebuilt.
    build.table->rd_tableam = build.own_routine;

    Slot &slot = Slot::of(build.keys.slot());
    ExecStoreBufferHeapTuple(&build.scan->rs_ctup, slot.inner(), build.scan->rs_cbuf);
    slot.show_inner();
    if (build.keys.form())
        build.callback(index, tid, build.keys.values(), build.keys.nulls(), is_alive, build.callback_state);

    build.table->rd_tableam = GetHeapamTableAmRoutine();
}

// Heap refuses to scan a table that is not its own.
double scan_as_heap(Build &build, Relation index, IndexInfo *info, bool any_visible, bool progress) {
    volatile double rows = 0;
    PG_TRY();
    {
        build.table->rd_tableam = GetHeapamTableAmRoutine();
        rows =
            build.table->rd_tableam->index_build_range_scan(build.table, index, info, true, any_visible, progress, 0,
                                                            InvalidBlockNumber, add_row, &build, &build.scan->rs_base);
    }
    PG_FINALLY();
    { build.table->rd_tableam = build.own_routine; }
    PG_END_TRY();
    return rows;
}

// Heap decides which row versions belong in the index, for a stand-in index of no columns.
double index_build_range_scan(Relation table, Relation index, IndexInfo *info, bool allow_sync, bool any_visible,
                              bool progress, BlockNumber first_block, BlockNumber blocks, IndexBuildCallback callback,
                              void *callback_state, TableScanDesc given_scan) {
    const bool needs_snapshot = given_scan == nullptr && info->ii_Concurrent;
    Snapshot snapshot = needs_snapshot ? RegisterSnapshot(GetTransactionSnapshot()) : SnapshotAny;
    TableScanDesc scan =
        given_scan != nullptr ? given_scan : table_beginscan_strat(table, snapshot, 0, nullptr, true, allow_sync);
    if (!allow_sync)
        heap_setscanlimits(scan, first_block, blocks);

    IndexInfo stand_in = *info;
    stand_in.ii_NumIndexAttrs = stand_in.ii_NumIndexKeyAttrs = 0;
    stand_in.ii_Expressions = stand_in.ii_ExpressionsState = stand_in.ii_Predicate = NIL;

    Build build{table,         table->rd_tableam, reinterpret_cast<HeapScanDesc>(scan),
                {table, info}, callback,          callback_state};
    const double rows = scan_as_heap(build, index, &stand_in, any_visible, progress);
    info->ii_BrokenHotChain = stand_in.ii_BrokenHotChain;
    build.keys.finish();
    if (needs_snapshot)
        UnregisterSnapshot(snapshot);
    return rows;
}

// The index's entries, which come sorted by TID, a page of the table at a time.
class IndexedRows {
public:
    explicit IndexedRows(Tuplesortstate *sorted) : sorted_(sorted) { advance(); }

    void move_to(BlockNumber block) {
        on_page_.fill(false);
        for (; ItemPointerIsValid(&next_) && ItemPointerGetBlockNumber(&next_) <= block; advance())
            if (ItemPointerGetBlockNumber(&next_) == block)
                on_page_[ItemPointerGetOffsetNumber(&next_) - 1] = true;
    }
    bool contains(OffsetNumber offset) const { return on_page_[offset - 1]; }

private:
    void advance() {
        Datum encoded = 0;
        bool is_null = false;
#if PG_VERSION_NUM >= 160000
        const bool found = tuplesort_getdatum(sorted_, true, false, &encoded, &is_null, nullptr);
#else
        const bool found = tuplesort_getdatum(sorted_, true, &encoded, &is_null, nullptr);
#endif
        ItemPointerSetInvalid(&next_);
        if (found)
            itemptr_decode(&next_, DatumGetInt64(encoded));
    }

    Tuplesortstate *sorted_;
    ItemPointerData next_{};
    std::array<bool, MaxHeapTuplesPerPage> on_page_{};
};

// The last step of CREATE INDEX CONCURRENTLY: adds the visible rows that the index lacks.
void index_validate_scan(Relation table, Relation index, IndexInfo *info, Snapshot snapshot,
                         ValidateIndexState *state) {
    KeyFormer keys(table, info);
    IndexedRows indexed(state->tuplesort);
    std::array<OffsetNumber, MaxHeapTuplesPerPage> chain_roots{};
    BlockNumber current_block = InvalidBlockNumber;

    TableScanDesc scan = table_beginscan_strat(table, snapshot, 0, nullptr, true, false);
    while (table_scan_getnextslot(scan, ForwardScanDirection, keys.slot())) {
        CHECK_FOR_INTERRUPTS();
        state->htups += 1;
        const BufferHeapTupleTableSlot &row = Slot::of(keys.slot()).stored_row();
        ItemPointerData tid = keys.slot()->tts_tid;
        if (ItemPointerGetBlockNumber(&tid) != current_block) {
            current_block = ItemPointerGetBlockNumber(&tid);
            indexed.move_to(current_block);
            LockBuffer(row.buffer, BUFFER_LOCK_SHARE);
            heap_get_root_tuples(BufferGetPage(row.buffer), chain_roots.data());
            LockBuffer(row.buffer, BUFFER_LOCK_UNLOCK);
        }

        // An index knows a chain of heap-only tuples by its root.
        if (HeapTupleIsHeapOnly(row.base.tuple)) {
            const OffsetNumber root = chain_roots[ItemPointerGetOffsetNumber(&tid) - 1];
            if (!OffsetNumberIsValid(root))
                ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                        errmsg_internal("heap-only tuple in block %u of table \"%s\" has no root", current_block,
                                        RelationGetRelationName(table)));
            ItemPointerSetOffsetNumber(&tid, root);
        }
        if (!indexed.contains(ItemPointerGetOffsetNumber(&tid)) && keys.form()) {
            index_insert(index, keys.values(), keys.nulls(), &tid, table,
                         info->ii_Unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, info);
            state->tups_inserted += 1;
        }
    }
    table_endscan(scan);
    keys.finish();
}

} // namespace

void install_index_callbacks(TableAmRoutine &routine) {
    routine.index_build_range_scan = index_build_range_scan;
    routine.index_validate_scan = index_validate_scan;
}

} // namespace jsonlake::collection
