// Counts what a partition holds.
#pragma once

#include "collection/reference.hpp"

namespace jsonlake::collection {

// Of the rows that the active snapshot sees.
struct Census {
    int64 documents = 0;
    int64 inline_documents = 0;
    int64 segments = 0;
    int64 deleted_documents = 0; // in those segments
    int64 source_bytes = 0;
    int64 toasted_values = 0; // in any column
    // Whether compaction has left all documents as they are, including any that no segment can hold.
    bool all_compacted = true;
};

Census take_census(Relation partition);

} // namespace jsonlake::collection
