#include "collection/slot.hpp"

#include <algorithm>

extern "C" {
#include "access/htup_details.h"
}

namespace jsonlake::collection {
namespace {

bool has_header(const Slot &slot) {
    return slot.heap_slot != nullptr && !TTS_EMPTY(slot.heap_slot);
}

void clear(TupleTableSlot *outer) {
    Slot &slot = Slot::of(outer);
    if (has_header(slot))
        ExecClearTuple(slot.heap_slot);
    slot.shows_stored_row = false;
    TTSOpsVirtual.clear(outer);
}

void get_some_attributes(TupleTableSlot *outer, int count) {
    Slot &slot = Slot::of(outer);
    const int first = outer->tts_nvalid;
    slot_getsomeattrs(slot.heap_slot, count);
    for (int i = first; i < count; ++i) {
        outer->tts_values[i] = slot.heap_slot->tts_values[i];
        outer->tts_isnull[i] = slot.heap_slot->tts_isnull[i];
    }
    outer->tts_nvalid = static_cast<AttrNumber>(count);

    const int document = slot.document_column - 1;
    if (document >= first && document < count && !outer->tts_isnull[document])
        if (const auto reference = StoredReference::parse(outer->tts_values[document]))
            outer->tts_values[document] = slot.document.point_at(slot.heap_slot->tts_tableOid, *reference);
}

TupleTableSlot *system_columns(TupleTableSlot *outer) {
    Slot &slot = Slot::of(outer);
    return has_header(slot) ? slot.heap_slot : nullptr;
}

Datum get_system_attribute(TupleTableSlot *outer, int attribute, bool *is_null) {
    TupleTableSlot *inner = system_columns(outer);
    return inner != nullptr ? inner->tts_ops->getsysattr(inner, attribute, is_null)
                            : TTSOpsVirtual.getsysattr(outer, attribute, is_null);
}

// A reference stays good for as long as the relation is locked, so it need not be resolved here.
void materialize(TupleTableSlot *outer) {
    Slot &slot = Slot::of(outer);
    if (!slot.shows_stored_row)
        return TTSOpsVirtual.materialize(outer);
    ExecMaterializeSlot(slot.heap_slot);
    outer->tts_nvalid = 0;
}

void copy_slot(TupleTableSlot *to, TupleTableSlot *from) {
    clear(to);
    if (!Slot::is(from) || !Slot::of(from).shows_stored_row)
        return TTSOpsVirtual.copyslot(to, from);
    Slot &slot = Slot::of(to);
    TupleTableSlot *source = Slot::of(from).heap_slot;
    ExecCopySlot(slot.inner(), source);
    slot.heap_slot->tts_tid = source->tts_tid;
    slot.heap_slot->tts_tableOid = source->tts_tableOid;
    slot.show_inner();
}

HeapTuple copy_heap_tuple(TupleTableSlot *outer) {
    slot_getallattrs(outer);
    HeapTuple copy = heap_form_tuple(outer->tts_tupleDescriptor, outer->tts_values, outer->tts_isnull);
    copy->t_self = outer->tts_tid;
    copy->t_tableOid = outer->tts_tableOid;

    // Triggers may read the system columns of such a copy.
    if (TupleTableSlot *inner = system_columns(outer)) {
        const HeapTupleHeaderData &stored = *ExecFetchSlotHeapTuple(inner, false, nullptr)->t_data;
        copy->t_data->t_choice = stored.t_choice;
        copy->t_data->t_ctid = stored.t_ctid;
        copy->t_data->t_infomask |= stored.t_infomask & HEAP_XACT_MASK;
    }
    return copy;
}

template <class... Extra>
MinimalTuple copy_minimal_tuple(TupleTableSlot *outer, Extra... extra) {
    slot_getallattrs(outer);
    return TTSOpsVirtual.copy_minimal_tuple(outer, extra...);
}

} // namespace

const TupleTableSlotOps slot_operations {
    .base_slot_size = sizeof(Slot), .init = [](TupleTableSlot * /*slot*/) {},
    .release =
        [](TupleTableSlot *outer) {
            if (TupleTableSlot *inner = std::exchange(Slot::of(outer).heap_slot, nullptr)) {
                inner->tts_tupleDescriptor = nullptr;
                ExecDropSingleTupleTableSlot(inner);
            }
        },
    .clear = clear, .getsomeattrs = get_some_attributes, .getsysattr = get_system_attribute,
#if PG_VERSION_NUM >= 170000
    .is_current_xact_tuple =
        [](TupleTableSlot *outer) {
            TupleTableSlot *inner = system_columns(outer);
            return inner != nullptr ? slot_is_current_xact_tuple(inner) : TTSOpsVirtual.is_current_xact_tuple(outer);
        },
#endif
    .materialize = materialize, .copyslot = copy_slot, .get_heap_tuple = nullptr, .get_minimal_tuple = nullptr,
    .copy_heap_tuple = copy_heap_tuple, .copy_minimal_tuple = copy_minimal_tuple,
};

Slot &Slot::of(TupleTableSlot *slot) {
    if (!is(slot)) [[unlikely]]
        elog(ERROR, "trying to store a row of a json_collection table in the wrong type of slot");
    return *reinterpret_cast<Slot *>(slot);
}

TupleTableSlot *Slot::inner() {
    TupleDesc descriptor = outer()->tts_tupleDescriptor;
    if (descriptor == known_descriptor) [[likely]]
        return heap_slot;

    // The inner slot borrows the descriptor: a pin of its own might belong to a shorter-lived resource owner.
    slot_operations.release(outer());
    MemoryContext caller_context = MemoryContextSwitchTo(outer()->tts_mcxt);
    heap_slot = MakeTupleTableSlot(nullptr, &TTSOpsBufferHeapTuple);
    heap_slot->tts_tupleDescriptor = descriptor;
    heap_slot->tts_values = static_cast<Datum *>(palloc(descriptor->natts * sizeof(Datum)));
    heap_slot->tts_isnull = static_cast<bool *>(palloc(descriptor->natts * sizeof(bool)));
    MemoryContextSwitchTo(caller_context);

    document_column = collection::document_column(descriptor);
    known_descriptor = descriptor;
    return heap_slot;
}

void Slot::show_inner() {
    TupleTableSlot *slot = outer();
    if (TTS_SHOULDFREE(slot))
        TTSOpsVirtual.clear(slot);
    shows_stored_row = !TTS_EMPTY(heap_slot);
    slot->tts_flags = shows_stored_row ? slot->tts_flags & ~TTS_FLAG_EMPTY : slot->tts_flags | TTS_FLAG_EMPTY;
    slot->tts_nvalid = 0;
    slot->tts_tid = heap_slot->tts_tid;
    slot->tts_tableOid = heap_slot->tts_tableOid;
}

void Slot::detach_inner() {
    if (!shows_stored_row)
        return;
    slot_getallattrs(outer());
    TTSOpsVirtual.materialize(outer());
    shows_stored_row = false;
}

} // namespace jsonlake::collection
