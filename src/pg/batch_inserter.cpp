#include "pg/batch_inserter.hpp"

#include "pg/list.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "access/hio.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "executor/executor.h"
#include "storage/bufmgr.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::pg {
namespace {

// Enough to fill many pages with one call, and little enough to stay in the processor's cache.
constexpr size_t max_batch_rows = 1000;
constexpr size_t max_batch_bytes = size_t{128} * 1024;

} // namespace

BulkInsertState begin_bulk_insert() {
    BulkInsertState state = GetBulkInsertState();
    FreeAccessStrategy(state->strategy);
    state->strategy = nullptr;
    return state;
}

void hand_over_wal() {
    constexpr uint64 bytes_at_a_time = uint64{4} << 20;
    static XLogRecPtr handed_over = InvalidXLogRecPtr;
    if (XactLastRecEnd >= handed_over + bytes_at_a_time)
        XLogSetAsyncXactLSN(handed_over = XactLastRecEnd);
}

BatchInserter::BatchInserter(Relation relation, Observer observer, const Indexer *indexer)
    : relation_(relation), observer_(observer), indexer_(indexer), command_(GetCurrentCommandId(true)),
      estate_(CreateExecutorState()), result_(makeNode(ResultRelInfo)), bulk_state_(begin_bulk_insert()),
      stored_row_(table_slot_create(relation, &estate_->es_tupleTable)),
      batch_context_(AllocSetContextCreate(estate_->es_query_cxt, "jsonlake rows", 2 * max_batch_bytes,
                                           2 * max_batch_bytes, ALLOCSET_DEFAULT_MAXSIZE)),
      slots_(allocate_array<TupleTableSlot *>(max_batch_rows)) {
    InitResultRelInfo(result_, relation, 0, nullptr, 0);
    ExecOpenIndices(result_, false);
    for (int i = 0; indexer != nullptr && i < result_->ri_NumIndices; ++i) {
        Relation index = result_->ri_IndexRelationDescs[i];
        // The executor then passes it over.
        if (index->rd_indam->aminsert == indexer->insert_row &&
            std::exchange(result_->ri_IndexRelationInfo[i]->ii_ReadyForInserts, false))
            batched_indexes_ = lappend(batched_indexes_, index);
    }
}

void BatchInserter::check_constraints(TupleTableSlot *row) {
    if (RelationGetDescr(relation_)->constr == nullptr)
        return;
    ExecConstraints(result_, row, estate_);
    ResetPerTupleExprContext(estate_);
}

void BatchInserter::add(Datum *values, bool *nulls) {
    TupleDesc descriptor = RelationGetDescr(relation_);
    TupleTableSlot *&slot = slots_[rows_++];
    MemoryContext caller_context = MemoryContextSwitchTo(estate_->es_query_cxt);
    // These slots only carry tuples. One with a descriptor would pin it, which is slow to undo for so many.
    if (slot == nullptr)
        slot = MakeTupleTableSlot(nullptr, &TTSOpsHeapTuple);

    MemoryContextSwitchTo(batch_context_);
    HeapTuple tuple = heap_form_tuple(descriptor, values, nulls);
    MemoryContextSwitchTo(caller_context);

    // Claiming to own the tuple keeps heap from copying it. flush() takes the claim back.
    reinterpret_cast<HeapTupleTableSlot *>(slot)->tuple = tuple;
    slot->tts_flags = TTS_FLAG_SHOULDFREE;

    bytes_ += tuple->t_len;
    if (rows_ == max_batch_rows || bytes_ >= max_batch_bytes)
        flush();
}

void BatchInserter::add_index_entries(ItemPointer tid) {
    table_tuple_fetch_row_version(relation_, tid, SnapshotAny, stored_row_);
#if PG_VERSION_NUM >= 160000
    ExecInsertIndexTuples(result_, stored_row_, estate_, false, false, nullptr, NIL, false);
#else
    ExecInsertIndexTuples(result_, stored_row_, estate_, false, false, nullptr, NIL);
#endif
    ResetPerTupleExprContext(estate_);
}

void BatchInserter::flush() {
    CHECK_FOR_INTERRUPTS();
    MemoryContext caller_context = MemoryContextSwitchTo(batch_context_);
    heap_multi_insert(relation_, slots_.data(), static_cast<int>(rows_), command_, 0, bulk_state_);
    for (RelationData *index : each<RelationData>(batched_indexes_))
        indexer_->insert_batch(relation_, index, slots_.first(rows_));
    for (TupleTableSlot *slot : slots_.first(rows_)) {
        slot->tts_flags = TTS_FLAG_EMPTY;
        if (result_->ri_NumIndices > list_length(batched_indexes_))
            add_index_entries(&slot->tts_tid);
        if (observer_ != nullptr)
            observer_(relation_, &slot->tts_tid);
        ++finished_rows_;
    }
    MemoryContextSwitchTo(caller_context);
    MemoryContextReset(batch_context_);
    rows_ = bytes_ = 0;
    hand_over_wal();
}

void BatchInserter::finish() {
    if (rows_ > 0)
        flush();
    FreeBulkInsertState(bulk_state_);
    ExecCloseIndices(result_);
    ExecResetTupleTable(estate_->es_tupleTable, false);
    FreeExecutorState(estate_);
}

} // namespace jsonlake::pg
