// Makes materialized views agree with one partition of their collection.
//
// Whatever is committed of a view that is refreshed by its writers agrees with what is committed of the collection. So
// under any one snapshot the two differ by just the changes of this transaction, and no lock is needed beyond those on
// the rows that it removes.
#pragma once

#include "materialize/definition.hpp"
#include "materialize/source_partition.hpp"

namespace jsonlake::materialize {

// Runs `body` with the latest snapshot, whatever the isolation level: the changed documents are locked, and their rows
// may be newer than the transaction. The functions below are for use within it.
void run_refresh(void (*body)(void *), void *argument);

template <class Body>
void run_refresh(Body body) {
    run_refresh([](void *argument) { (*static_cast<Body *>(argument))(); }, &body);
}

bool is_refreshing();

// For new documents, in the order in which they were written.
void add_documents(SourcePartition &source, Views views, Rows rows);

// For documents that may have been added, changed or removed. Doing it twice is harmless.
void reconcile_documents(SourcePartition &source, Views views, const DocumentSet &documents);

// Readers go on seeing the old rows.
void rebuild_partition(Relation collection, json::Day day, Views views);

} // namespace jsonlake::materialize
