#include "collection/access_method.hpp"

#include "collection/bulk_writer.hpp"
#include "collection/slot.hpp"
#include "pg/memory.hpp"

#include <algorithm>
#include <span>

extern "C" {
#include "access/heapam.h"
#include "access/sysattr.h"
#include "catalog/pg_am.h"
}

namespace jsonlake::collection {

WriteObserver write_observer;
decltype(find_members_read) find_members_read;

namespace {

TableAmRoutine routine;

const TableAmRoutine &heap() {
    return *GetHeapamTableAmRoutine();
}

// Wraps a callback of heap's that fills a slot. Their other arguments differ between versions, and pass through.
template <auto Callback>
struct Fetching;

template <class Result, class... Arguments, Result (*TableAmRoutine::*Callback)(Arguments...)>
struct Fetching<Callback> {
    static Result call(Arguments... arguments) {
        Slot &slot = Slot::of(std::get<TupleTableSlot *>(std::tuple(arguments...)));
        const auto for_heap = [&]<class Argument>(Argument argument) {
            if constexpr (std::is_same_v<Argument, TupleTableSlot *>)
                return slot.inner();
            else
                return argument;
        };
        const Result result = (heap().*Callback)(for_heap(arguments)...);
        slot.show_inner();
        return result;
    }
};

template <auto... Callbacks>
void install_fetching() {
    ((routine.*Callbacks = Fetching<Callbacks>::call), ...);
}

// A heap slot with the row to store. It is always formed anew, since the tuple in the caller's slot may come from
// another table and hold a reference that means nothing here.
TupleTableSlot *begin_store(Relation relation, TupleTableSlot *slot, CommandId command) {
    slot_getallattrs(slot);
    TupleTableSlot *stored = nullptr;
    if (Slot::is(slot)) {
        Slot::of(slot).detach_inner();
        stored = ExecClearTuple(Slot::of(slot).inner());
    } else {
        stored = MakeSingleTupleTableSlot(RelationGetDescr(relation), &TTSOpsBufferHeapTuple);
    }
    std::copy_n(slot->tts_values, slot->tts_nvalid, stored->tts_values);
    std::copy_n(slot->tts_isnull, slot->tts_nvalid, stored->tts_isnull);

    std::optional<StoredReference> stand_in;
    const AttrNumber column = document_column(RelationGetDescr(relation));
    if (column != InvalidAttrNumber && !stored->tts_isnull[column - 1]) {
        Datum &document = stored->tts_values[column - 1];
        if (StoredReference::parse(document))
            ereport(ERROR, errcode(ERRCODE_DATA_CORRUPTED),
                    errmsg("cannot store a reference to a segment as a document"));
        if (wants_shredding(relation, command, document))
            if (const auto reference = shred(relation, command, document))
                document = stand_in.emplace(*reference).datum();
    }
    ExecMaterializeSlot(ExecStoreVirtualTuple(stored));
    return stored;
}

void end_store(TupleTableSlot *slot, TupleTableSlot *stored) {
    slot->tts_tid = stored->tts_tid;
    slot->tts_tableOid = stored->tts_tableOid;
    if (!Slot::is(slot))
        ExecDropSingleTupleTableSlot(stored);
}

void tuple_insert(Relation relation, TupleTableSlot *slot, CommandId command, int options, BulkInsertState bulk_state) {
    if (bulk_state != nullptr)
        expect_bulk_write(command);
    TupleTableSlot *stored = begin_store(relation, slot, command);
    heap().tuple_insert(relation, stored, command, options, bulk_state);
    end_store(slot, stored);
    write_observer.row_added(relation, &slot->tts_tid);
}

void multi_insert(Relation relation, TupleTableSlot **slots, int count, CommandId command, int options,
                  BulkInsertState bulk_state) {
    expect_bulk_write(command);
    auto **stored = pg::allocate_array<TupleTableSlot *>(count).data();
    for (int i = 0; i < count; ++i)
        stored[i] = begin_store(relation, slots[i], command);
    heap().multi_insert(relation, stored, count, command, options, bulk_state);
    for (int i = 0; i < count; ++i) {
        end_store(slots[i], stored[i]);
        write_observer.row_added(relation, &slots[i]->tts_tid);
    }
    pfree(static_cast<void *>(stored));
}

void tuple_insert_speculative(Relation relation, TupleTableSlot *slot, CommandId command, int options,
                              BulkInsertState bulk_state, uint32 token) {
    TupleTableSlot *stored = begin_store(relation, slot, command);
    heap().tuple_insert_speculative(relation, stored, command, options, bulk_state, token);
    end_store(slot, stored);
}

void tuple_complete_speculative(Relation relation, TupleTableSlot *slot, uint32 /*token*/, bool succeeded) {
    if (!succeeded)
        return heap_abort_speculative(relation, &slot->tts_tid);
    heap_finish_speculative(relation, &slot->tts_tid);
    write_observer.row_added(relation, &slot->tts_tid);
}

template <class... Rest>
TM_Result tuple_update(Relation relation, ItemPointer old_tid, TupleTableSlot *slot, CommandId command, Rest... rest) {
    if (RelationIsLogicallyLogged(relation))
        check_replica_identity(relation);
    ItemPointerData removed = *old_tid;
    TupleTableSlot *stored = begin_store(relation, slot, command);
    const TM_Result result = heap().tuple_update(relation, old_tid, stored, command, rest...);
    end_store(slot, stored);
    if (result == TM_Ok) {
        write_observer.row_removed(relation, &removed);
        write_observer.row_added(relation, &slot->tts_tid);
    }
    return result;
}

template <class... Rest>
TM_Result tuple_delete(Relation relation, ItemPointer tid, Rest... rest) {
    if (RelationIsLogicallyLogged(relation))
        check_replica_identity(relation);
    const TM_Result result = heap().tuple_delete(relation, tid, rest...);
    if (result == TM_Ok)
        write_observer.row_removed(relation, tid);
    return result;
}

template <auto Callback, class... Rest>
void truncate(Relation relation, Rest... rest) {
    (heap().*Callback)(relation, rest...);
    write_observer.truncated(relation);
}

void build_routine() {
    routine = heap();
    routine.slot_callbacks = [](Relation /*relation*/) { return &slot_operations; };
    install_fetching<&TableAmRoutine::scan_getnextslot, &TableAmRoutine::scan_getnextslot_tidrange,
                     &TableAmRoutine::index_fetch_tuple, &TableAmRoutine::tuple_fetch_row_version,
                     &TableAmRoutine::tuple_lock, &TableAmRoutine::scan_bitmap_next_tuple,
                     &TableAmRoutine::scan_sample_next_tuple>();
    routine.tuple_satisfies_snapshot = [](Relation relation, TupleTableSlot *slot, Snapshot snapshot) {
        return heap().tuple_satisfies_snapshot(relation, Slot::of(slot).inner(), snapshot);
    };

    routine.tuple_insert = tuple_insert;
    routine.multi_insert = multi_insert;
    routine.tuple_insert_speculative = tuple_insert_speculative;
    routine.tuple_complete_speculative = tuple_complete_speculative;
    routine.tuple_update = tuple_update;
    routine.tuple_delete = tuple_delete;
    routine.relation_nontransactional_truncate = truncate<&TableAmRoutine::relation_nontransactional_truncate>;
#if PG_VERSION_NUM >= 160000
    routine.relation_set_new_filelocator = truncate<&TableAmRoutine::relation_set_new_filelocator>;
#else
    routine.relation_set_new_filenode = truncate<&TableAmRoutine::relation_set_new_filenode>;
#endif
    routine.finish_bulk_insert = [](Relation relation, int /*options*/) {
        flush_pending_segment(RelationGetRelid(relation));
    };

    // Segments live there, however narrow the rows. It must not inherit this access method.
    routine.relation_needs_toast_table = [](Relation /*relation*/) { return true; };
    routine.relation_toast_am = [](Relation /*relation*/) -> Oid { return HEAP_TABLE_AM_OID; };

    install_index_callbacks(routine);
    install_rewrite_callbacks(routine);
    install_statistics_callbacks(routine);
}

Datum handler(FunctionCallInfo /*fcinfo*/) {
    if (routine.slot_callbacks == nullptr)
        build_routine();
    return PointerGetDatum(&routine);
}

} // namespace

bool uses_access_method(Relation relation) {
    return relation->rd_tableam == &routine;
}

void check_replica_identity(Relation relation) {
    const AttrNumber column = document_column(RelationGetDescr(relation));
    if (column == InvalidAttrNumber)
        return;
    if (relation->rd_rel->relreplident == REPLICA_IDENTITY_FULL ||
        bms_is_member(column - FirstLowInvalidHeapAttributeNumber,
                      RelationGetIndexAttrBitmap(relation, INDEX_ATTR_BITMAP_IDENTITY_KEY)))
        ereport(
            ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("replica identity of table \"%s\" cannot include its documents", RelationGetRelationName(relation)),
            errdetail("Logical decoding cannot read the old value of a document from a segment."),
            errhint("Use the primary key, or a unique index on other columns."));
}

} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_access_method_handler, jsonlake::collection::handler)
