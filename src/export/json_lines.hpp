// Turns jsonb into JSON Lines, on any thread.
#pragma once

#include "json/bytes.hpp"

namespace jsonlake::exporting {

class DocumentBatch {
public:
    // This many bytes can be read after any string.
    static constexpr size_t padding = sizeof(uint64_t);

    // `root` is what follows the varlena header of a jsonb.
    void add(std::string_view root) {
        roots_.reserve(roots_.size() + root.size() + padding);
        roots_.append(root);
        ends_.push_back(roots_.size());
    }

    size_t documents() const { return ends_.size(); }
    size_t bytes() const { return roots_.size(); }

    // Each line, cast to jsonb, has the same text as its document.
    json::Bytes to_lines() const;

private:
    json::Bytes roots_;
    json::Buffer<size_t> ends_;
};

} // namespace jsonlake::exporting
