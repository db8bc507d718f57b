// The index access method json_view_ids, which says where the rows of each document lie in a materialized view.
//
// A btree would take longer to fill than the table. This is an unordered list with one entry for each run of rows, so
// a load appends a few bytes for each document, and any number of documents are found in one pass over it.
#pragma once

#include "materialize/document_set.hpp"
#include "pg/batch_inserter.hpp"

namespace jsonlake::materialize {

// Neighbouring rows whose ids have the same hash.
struct RowRun {
    uint32 id_hash;
    BlockNumber block;
    OffsetNumber first;
    uint16 members; // a bit for each offset from the first on

    template <class Visit>
    void for_each_row(Visit visit) const {
        for (unsigned bit = 0; members >> bit != 0; ++bit) {
            ItemPointerData row;
            ItemPointerSet(&row, block, first + bit);
            if ((members >> bit & 1) != 0)
                visit(row);
        }
    }
};
static_assert(sizeof(RowRun) == 12);

// Appends the runs that may belong to these documents. Reads the table itself if it has no such index.
void find_runs(Relation table, AttrNumber id_column, const DocumentSet &documents, std::vector<RowRun> &found);

extern const pg::BatchInserter::Indexer id_indexer;

} // namespace jsonlake::materialize
