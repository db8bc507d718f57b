// Sorts documents into classes of like shape, so that compaction can give each class segments of its own.
#pragma once

#include "segment/reader.hpp"

#include <array>
#include <bitset>

namespace jsonlake::segment {

class ShapeClasses {
public:
    // Classes are numbered from 0 as they appear. A document joins the first with which it shares half of its paths.
    int classify(const json::JsonbView &document);

    // The hashes of a document's paths.
    using Shape = std::bitset<1024>;

private:
    std::array<Shape, 128> classes_;
    int count_ = 0;
};

// Whether a segment's documents have on average as many of its paths as those of one class would.
bool has_one_shape(Node &root);

} // namespace jsonlake::segment
