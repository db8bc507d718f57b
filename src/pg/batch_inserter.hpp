// Appends ready-made rows to a table whose main fork is heap, and to its indexes.
#pragma once

#include "pg/postgres.hpp"

#include <span>

extern "C" {
#include "access/amapi.h"
#include "access/heapam.h"
#include "nodes/execnodes.h"
}

namespace jsonlake::pg {

// Unasked, it checks no constraints but those of indexes. It fires no triggers. Lives in the current memory context.
class BatchInserter {
public:
    // Told where each row went.
    using Observer = void (*)(Relation, ItemPointer);

    // Fills the indexes whose access method has `insert_row` a batch at a time, from slots with heap tuples.
    struct Indexer {
        aminsert_function insert_row;
        void (*insert_batch)(Relation table, Relation index, std::span<TupleTableSlot *const> rows);
    };

    explicit BatchInserter(Relation relation, Observer observer = nullptr, const Indexer *indexer = nullptr);

    // NOT NULL and CHECK, which the planner trusts.
    void check_constraints(TupleTableSlot *row);

    // Copies the values.
    void add(Datum *values, bool *nulls);
    void finish();

    // Those that are in the table and all its indexes. So an index's error is about the next.
    size_t finished_rows() const { return finished_rows_; }

private:
    void flush();
    void add_index_entries(ItemPointer tid);

    Relation relation_;
    Observer observer_;
    const Indexer *indexer_;
    List *batched_indexes_ = NIL;
    CommandId command_;
    EState *estate_;
    ResultRelInfo *result_;
    BulkInsertState bulk_state_;
    TupleTableSlot *stored_row_;
    MemoryContext batch_context_;
    std::span<TupleTableSlot *> slots_;
    size_t rows_ = 0;
    size_t bytes_ = 0;
    size_t finished_rows_ = 0;
};

// For many heap_insert calls. It has no ring of buffers: a ring flushes the WAL each time it comes round.
BulkInsertState begin_bulk_insert();

// Call this often during a bulk write. The WAL writer then waits for the disk while this backend works on.
void hand_over_wal();

} // namespace jsonlake::pg
