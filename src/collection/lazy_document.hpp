// A jsonb datum that is built from its segment only when something reads it.
#pragma once

#include "collection/reference.hpp"
#include "segment/value.hpp"

extern "C" {
#include "utils/expandeddatum.h"
}

namespace jsonlake::collection {

// A read-only expanded object. It owns nothing, and whoever keeps the value flattens it.
struct LazyDocument {
    ExpandedObjectHeader header;
    Oid relation;
    Reference reference;

    // The datum lasts until this object changes.
    Datum point_at(Oid in_relation, Reference at);

    // Lasts until the next use of any lazy document. Throws, and never longjmps.
    segment::Value value() const;

    // Null for any other datum.
    static const LazyDocument *from(Datum datum);
};

// From a cache. Lasts until the next use of any lazy document.
segment::Segment &cached_segment(Oid relation, SegmentId id);

// At the end of a transaction, which is as long as the ids in the cache are known to mean the same.
void forget_cached_segments();

} // namespace jsonlake::collection
