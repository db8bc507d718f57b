// Shreds documents into a tree of paths with one set of columns for each.
#pragma once

#include "segment/format.hpp"
#include "json/tape.hpp"

#include <memory>

namespace jsonlake::segment {

// Segments are closed after this much JSON.
constexpr size_t target_source_bytes = size_t{32} << 20;

constexpr bool is_full(uint32_t documents, size_t source_bytes) {
    return source_bytes >= target_source_bytes || documents >= max_documents;
}

class Builder {
public:
    // `compacted` marks a segment that a rewrite of its whole partition has made.
    explicit Builder(bool compacted = false);
    ~Builder();

    // `source_bytes` is the size of the text or jsonb that the document came from. If this throws, discard the builder.
    void add(const json::TapeView &document, size_t source_bytes);

    uint32_t documents() const;
    bool full() const;

    // Visits every path if there are new documents, so ask once for many.
    size_t memory_bytes() const;

    // Only once.
    Encoded finish();

private:
    class Node;

    // What all nodes share.
    struct Progress {
        size_t nodes_left;
        uint32_t documents; // with the one that is being added
    };

    Progress progress_;
    std::unique_ptr<Node> root_;
    size_t source_bytes_ = 0;
    mutable size_t measured_bytes_ = 0; // until the next document
    bool compacted_;
};

} // namespace jsonlake::segment
