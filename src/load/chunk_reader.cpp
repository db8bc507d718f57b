#include "load/chunk_reader.hpp"

#include "json/parser.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::load {
namespace {

// Small enough to stay in the processor's cache between reading and parsing.
constexpr size_t chunk_bytes = size_t{256} << 10;

constexpr size_t max_document_bytes = size_t{64} << 20;

Error document_too_large() {
    return {sqlstate::program_limit_exceeded, "document is too large, or is not closed",
            fmt::format("The limit is {} MB.", max_document_bytes >> 20)};
}

} // namespace

Error at_line(const Error &error, Origin origin) {
    return {error.sqlstate,
            fmt::format("could not load line {} of \"{}\": {}", origin.line, origin.file->name, error.message),
            error.detail, error.hint};
}

void ChunkReader::fill(json::Bytes &text, size_t size) {
    text.reserve(size + json::parser_padding);
    while (!at_end_ && text.size() < size) {
        const size_t read = reader_->read({text.end(), size - text.size()});
        text.resize(text.size() + read);
        bytes_read_ += read;
        at_end_ = read == 0;
    }
    std::fill_n(text.end(), json::parser_padding, ' ');
}

std::optional<Chunk> ChunkReader::next() {
    Chunk chunk{&file_};
    while (chunk.pieces.empty()) {
        if (at_end_)
            return std::nullopt;
        if (rest_.size() >= max_document_bytes)
            throw at_line(document_too_large(), {&file_, splitter_.line()});

        // Doubling keeps the time to find the end of a large document linear.
        const size_t size = std::min(std::max(chunk_bytes, 2 * rest_.size()), max_document_bytes);
        chunk.text = std::exchange(rest_, {});
        fill(chunk.text, size);
        const size_t used = splitter_.split(chunk.text.view(), at_end_, chunk.pieces);
        rest_.append(chunk.text.view().substr(used));
    }
    return chunk;
}

} // namespace jsonlake::load
