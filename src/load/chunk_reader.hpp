// Cuts a file into chunks of whole documents, which any thread can then parse. Runs on threads.
#pragma once

#include "load/file.hpp"
#include "load/turnstile.hpp"
#include "json/bytes.hpp"
#include "json/splitter.hpp"

#include <functional>

namespace jsonlake::load {

// Small enough to stay in the processor's cache between reading and parsing.
constexpr size_t chunk_bytes = size_t{256} << 10;

struct Chunk {
    File *file;
    Turnstile::Pass pass; // if it is large
    json::Bytes text;     // followed by white space as padding for the parser
    std::vector<json::Piece> pieces;
};

class ChunkReader {
public:
    // Asked before a chunk grows to a size. It returns a pass if that is large, and is then not asked again.
    using Admit = std::function<Turnstile::Pass(size_t bytes)>;

    ChunkReader(File &file, objectstore::Reader &source, const json::Splitter::Options &options, Admit admit)
        : file_(file), source_(source), splitter_(options), admit_(std::move(admit)) {}

    bool at_end() const { return splitter_.has_given_up() || (has_source_ended_ && rest_start_ == rest_.size()); }

    // It may have no pieces. `buffer` becomes its text.
    Chunk next(json::Bytes buffer);

private:
    void fill(json::Bytes &text, size_t size);

    File &file_;
    objectstore::Reader &source_;
    json::Splitter splitter_;
    Admit admit_;
    bool has_source_ended_ = false;

    // What has been read and is in no chunk yet. After a large chunk, it may fill many.
    json::Bytes rest_;
    size_t rest_start_ = 0;
    Turnstile::Pass rest_pass_;
};

} // namespace jsonlake::load
