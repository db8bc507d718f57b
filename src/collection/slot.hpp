// The slot of the access method. It is what keeps references from ever reaching the rest of PostgreSQL.
#pragma once

#include "collection/lazy_document.hpp"

extern "C" {
#include "executor/tuptable.h"
}

namespace jsonlake::collection {

extern const TupleTableSlotOps slot_operations;

// Either shows a stored row, with a lazy document in place of its reference, or is a virtual slot.
struct Slot {
    VirtualTupleTableSlot base;
    TupleTableSlot *heap_slot;
    bool shows_stored_row;
    TupleDesc known_descriptor;
    AttrNumber document_column;
    LazyDocument document;

    static bool is(const TupleTableSlot *slot) { return slot->tts_ops == &slot_operations; }
    static Slot &of(TupleTableSlot *slot);

    TupleTableSlot *outer() { return &base.base; }

    // The slot that heap's code is given. Its tuple also supplies the system columns.
    TupleTableSlot *inner();

    // Call this after heap has stored a row in inner(), or cleared it.
    void show_inner();

    // Keeps the values, but in memory of their own, so that inner() is free for another tuple.
    void detach_inner();

    // The row as it is stored, and its buffer.
    BufferHeapTupleTableSlot &stored_row() { return *reinterpret_cast<BufferHeapTupleTableSlot *>(inner()); }
};

} // namespace jsonlake::collection
