#include "load/chunk_reader.hpp"

#include "json/parser.hpp"

#include "no_postgres.hpp"

namespace jsonlake::load {
namespace {

constexpr size_t max_chunk_bytes = json::max_document_bytes + json::Splitter::lookahead_bytes;

} // namespace

void ChunkReader::fill(json::Bytes &text, size_t size) {
    text.reserve(size + json::parser_padding);
    const std::string_view unused = rest_.view().substr(rest_start_, size - text.size());
    text.append(unused);
    rest_start_ += unused.size();
    try {
        while (!has_source_ended_ && text.size() < size) {
            const size_t read = source_.read({text.end(), size - text.size()});
            text.resize(text.size() + read);
            has_source_ended_ = read == 0;
        }
    } catch (const Error &error) {
        if (error.sqlstate == sqlstate::character_not_in_repertoire)
            throw at_line(error, {&file_, splitter_.line() + std::ranges::count(text.view(), '\n')});
        throw;
    }
    std::fill_n(text.end(), json::parser_padding, ' ');
}

Chunk ChunkReader::next(json::Bytes buffer) {
    Chunk chunk{.file = &file_, .text = std::move(buffer)};
    chunk.text.clear();
    size_t used = 0;
    do {
        // Growing by a share keeps the time to find the end of a large document linear.
        const size_t size = std::clamp(chunk.text.size() * 3 / 2, chunk_bytes, max_chunk_bytes);
        if (!chunk.pass && size > chunk_bytes) {
            rest_pass_.reset();
            chunk.pass = admit_(size);
        }
        fill(chunk.text, size);
        used = splitter_.split(chunk.text.view(), at_end(), chunk.pieces);
    } while (used == 0 && !at_end());

    const std::string_view unused = chunk.text.view().substr(used);
    if (rest_start_ < rest_.size()) {
        rest_start_ -= unused.size();
    } else {
        rest_ = {};
        rest_.append(unused);
        rest_start_ = 0;
        rest_pass_ = chunk.pass;
    }
    return chunk;
}

} // namespace jsonlake::load
