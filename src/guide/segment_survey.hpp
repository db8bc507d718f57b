// Adds the documents of a segment to a tree of paths, from the segment's directory wherever that is exact.
#pragma once

#include "guide/path_tree.hpp"
#include "segment/reader.hpp"

namespace jsonlake::guide {

// The day of a row that is to be left out.
constexpr json::Day unseen = INT32_MIN;

// `days` has one for each of the segment's documents. Throws, and never longjmps.
void add_segment(PathTree &tree, segment::Segment &segment, std::span<const json::Day> days);

} // namespace jsonlake::guide
