// Segments as chunks in the TOAST table of their own relation, which gives them its WAL, its lifetime and its place.
#pragma once

#include "collection/reference.hpp"
#include "segment/builder.hpp"
#include "segment/reader.hpp"

namespace jsonlake::collection {

SegmentId new_segment_id(Relation relation);

// How far a write has come, so that one that failed can go on.
struct WriteProgress {
    int32 chunks = 0;
};

// The segment must commit whenever the rows that refer to it do. So write it in their subtransaction or in an
// ancestor, or else with HEAP_INSERT_FROZEN in `options`.
void write_segment(Relation relation, SegmentId id, const segment::Encoded &encoded, int options,
                   WriteProgress &progress);

// The caller has a lock on the relation for as long as it reads. Throws, and never longjmps.
std::unique_ptr<segment::Segment> open_segment(Oid relation, SegmentId id);

// How many segments and toasted values the relation has, dead ones included.
int64 count_toast_values(Relation relation);

// The bytes of all segments and toasted documents, dead ones included.
int64 toast_bytes(Relation relation);

} // namespace jsonlake::collection
