// Sorts documents into classes of like shape, so that compaction can give each class segments of its own.
#pragma once

#include "segment/reader.hpp"

#include <array>
#include <bitset>

namespace jsonlake::segment {

class ShapeClasses {
public:
    static constexpr int max_classes = 128;

    // Classes are numbered from 0 as they appear. A document joins the first with which it shares half of its paths.
    int classify(const json::JsonbView &document);

    // The hashes of a document's paths.
    using Shape = std::bitset<1024>;

private:
    std::array<Shape, max_classes> classes_;
    int count_ = 0;
};

// False if all of a segment's paths have nodes, and its documents are either all alike or mostly like no others.
bool gains_from_sorting(Node &root);

} // namespace jsonlake::segment
