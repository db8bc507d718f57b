// Changes the rows of one partition of a materialized view.
#pragma once

#include "materialize/prepared_view.hpp"
#include "materialize/stored_rows.hpp"

extern "C" {
#include "utils/tuplestore.h"
}

namespace jsonlake::materialize {

// Lives in the current memory context, and works as the table's owner. It sees what the active snapshot does.
// Documents are given as a tid[] for the collection's partition of the same days.
class ViewWriter {
public:
    // Takes over the open table.
    ViewWriter(Relation table, const Definition &definition, collection::DayRange days, bool monthly);

    // Adds the rows of documents that have none.
    void add(Datum tids);

    void remove_all();

    // Call it before the next two, which name documents by their numbers in the set.
    void locate(const DocumentSet &documents);
    void remove(std::span<const uint32> documents);

    // Leaves alone the rows that are right as they are. `tids` are all the documents that have these keys.
    void replace(std::span<const uint32> documents, Datum tids);

    // Returns false if another transaction has got in the way. The work must then be done again, with a new snapshot.
    bool finish();

private:
    template <class Body>
    void as_owner(Body body);
    template <class Receive>
    void run(Datum tids, Receive receive);
    void open_partition(Oid partition);
    void insert(TupleTableSlot *row);

    Relation table_;
    LocalSettings settings_;
    collection::DayRange days_;
    bool monthly_;
    MemoryContext context_;
    PreparedView *view_ = nullptr;
    Relation partition_ = nullptr; // until there is one
    StoredRows *stored_ = nullptr;
    pg::BatchInserter *inserter_ = nullptr;
    // These wait until all outdated rows are gone, which a unique index would see. Null if there can be none.
    Tuplestorestate *replacements_ = nullptr;
};

// Applies "TRUNCATE" or "DROP TABLE" to the view's partition for `day`, if there is one.
void clear_partition(const Definition &definition, json::Day day, const char *command);

// Whether a collection or a materialized view may have rows in its partition for `day`.
bool has_pages(Oid table, json::Day day);

} // namespace jsonlake::materialize
