// Lets several queries in turn read one segment through one reader, so that none of its blocks is decoded twice.
#pragma once

#include "collection/reference.hpp"
#include "segment/reader.hpp"

namespace jsonlake::collection {

// The shared reader if it is for this segment, and otherwise a new one. Throws, and never longjmps.
std::shared_ptr<segment::Segment> open_reader(Oid relation, SegmentId id);

// One segment is shared at a time, which bounds the memory. The caller must stop sharing after an error too.
void share_segment(Oid relation, SegmentId id);
void stop_sharing_segment();

} // namespace jsonlake::collection
