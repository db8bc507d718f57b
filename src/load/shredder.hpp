// Turns chunks of text into segments, one day to each. Runs on threads.
#pragma once

#include "collection/calendar.hpp"
#include "load/chunk_reader.hpp"
#include "segment/builder.hpp"
#include "segment/memory_budget.hpp"
#include "json/document_id.hpp"
#include "json/parser.hpp"

#include <functional>
#include <map>

namespace jsonlake::load {

struct Envelope {
    std::string document_date;
    std::string inserted_timestamp;
};

// How the values in a file become documents.
struct DocumentRules {
    const collection::Calendar *calendar;
    json::Day default_day;
    std::optional<Envelope> envelope;
    std::optional<json::Path> unpack;
};

// The `_id` of each document of a segment, and where it came from.
class RowList {
public:
    void add(const json::TapeView &id, Origin origin);
    json::JsonbView id(uint32_t row) const;
    const Origin &origin(size_t row) const { return rows_[row].origin; }
    size_t memory_bytes() const { return ids_.capacity() + rows_.capacity() * sizeof(Row); }

private:
    struct Row {
        size_t id_start;
        Origin origin;
    };

    json::Bytes ids_; // as jsonb
    json::Buffer<Row> rows_;
};

struct LoadedSegment {
    json::Day day;
    segment::Encoded encoded;
    RowList rows;
};

class Shredder {
public:
    using Emit = std::function<void(LoadedSegment)>;

    Shredder(const DocumentRules &rules, size_t memory_bytes, Emit emit)
        : rules_(rules), memory_bytes_(memory_bytes), emit_(std::move(emit)) {}

    void add(const Chunk &chunk);
    void finish();

private:
    struct OpenSegment {
        segment::Builder builder;
        RowList rows;
        segment::Footprint footprint;

        size_t memory_bytes() const { return builder.memory_bytes() + rows.memory_bytes(); }
    };
    using OpenSegments = std::map<json::Day, OpenSegment>;

    void add_piece(const json::Piece &piece, const objectstore::Object &file, bool is_exact);
    void unpack(std::string_view text);
    int begin_document();
    void end_document(size_t source_bytes);
    void close(OpenSegments::iterator segment);

    const DocumentRules &rules_;
    size_t memory_bytes_;
    Emit emit_;
    Origin origin_{}; // of the piece being added
    json::Parser parser_;
    json::Tape tape_;
    json::IdGenerator ids_;
    OpenSegments open_;
    segment::MemoryBudget budget_;
};

} // namespace jsonlake::load
