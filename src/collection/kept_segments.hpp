// The segments that a rewrite copies as they are, since shredding their documents again would gain nothing.
#pragma once

#include "collection/reference.hpp"

#include <map>

namespace jsonlake::collection {

class KeptSegments {
public:
    // For each row version that survives. An inline document has no reference.
    void count(const Reference *reference);

    // Throws, and never longjmps.
    void choose_and_copy(Relation old_table, Relation new_table);

    // Where the document is in the new table, if its segment was copied.
    std::optional<Reference> find(Reference old) const;

private:
    std::map<SegmentId, uint32> rows_;
    bool has_inline_documents_ = false;
    std::map<SegmentId, SegmentId> new_ids_;
};

} // namespace jsonlake::collection
