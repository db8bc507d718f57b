// Cuts a file into chunks of whole documents, which any thread can then parse. Runs on threads.
#pragma once

#include "error.hpp"
#include "objectstore/store.hpp"
#include "json/bytes.hpp"
#include "json/splitter.hpp"

namespace jsonlake::load {

struct Chunk {
    const objectstore::Object *file;
    json::Bytes text; // followed by white space as padding for the parser
    std::vector<json::Piece> pieces;
};

// Where in the input a document starts.
struct Origin {
    const objectstore::Object *file;
    uint64_t line;
};

// The same error, saying where it lies.
Error at_line(const Error &error, Origin origin);

class ChunkReader {
public:
    ChunkReader(objectstore::Store &store, const objectstore::Object &file, bool unpack_arrays)
        : file_(file), reader_(store.open(file)), splitter_({.unpack_arrays = unpack_arrays}) {}

    // Nothing at the end of the file.
    std::optional<Chunk> next();

    uint64_t bytes_read() const { return bytes_read_; }

private:
    void fill(json::Bytes &text, size_t size);

    const objectstore::Object &file_;
    std::unique_ptr<objectstore::Reader> reader_;
    json::Splitter splitter_;
    json::Bytes rest_;
    uint64_t bytes_read_ = 0;
    bool at_end_ = false;
};

} // namespace jsonlake::load
