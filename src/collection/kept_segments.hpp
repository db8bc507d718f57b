// The segments that a rewrite copies as they are, since shredding their documents again would gain nothing.
#pragma once

#include "collection/reference.hpp"

#include <map>

namespace jsonlake::collection {

class KeptSegments {
public:
    // For each row version that survives, in the table's order. An inline document has no reference.
    void count(const Reference *reference);

    // Throws, and never longjmps.
    void choose_and_copy(Relation old_table, Relation new_table);

    // Where the document is in the new table, if its segment was copied.
    std::optional<Reference> find(Reference old) const;

private:
    struct Rows {
        uint32 count = 0;
        uint32 runs = 0; // of neighbours in both the table and the segment
    };

    std::map<SegmentId, Rows> rows_;
    Reference last_{};
    bool has_inline_documents_ = false;
    std::map<SegmentId, SegmentId> new_ids_;
};

} // namespace jsonlake::collection
