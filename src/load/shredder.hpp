// Turns chunks of text into segments, one day to each. Runs on threads.
#pragma once

#include "collection/calendar.hpp"
#include "load/chunk_reader.hpp"
#include "load/extractor.hpp"
#include "load/row_list.hpp"
#include "segment/builder.hpp"
#include "segment/memory_budget.hpp"
#include "json/document_id.hpp"

#include <map>

namespace jsonlake::load {

struct Envelope {
    std::string document_date;
    std::string inserted_timestamp;
};

// How the values in a file become a collection's documents.
struct DocumentRules {
    const collection::Calendar *calendar;
    json::Day default_day; // also the day that a load replaces
    std::optional<Envelope> envelope;
};

struct LoadedSegment {
    json::Day day;
    segment::Encoded encoded;
    RowList ids;
    std::vector<json::Day> days_to_come; // of this segment and some that follow, in order; or none
};

class Shredder final : Extractor {
public:
    struct Output {
        std::function<void(LoadedSegment)> segment;
        std::function<void(const Fault &, Origin)> fault;
    };

    Shredder(const std::optional<json::Path> &unpack_path, const DocumentRules &rules, size_t memory_bytes,
             Output output)
        : Extractor(unpack_path), rules_(rules), memory_bytes_(memory_bytes), output_(std::move(output)) {}

    // Returns the number of documents that it has taken.
    size_t add(const Chunk &chunk);
    void finish();

private:
    struct OpenSegment {
        segment::Builder builder;
        RowList ids;

        size_t memory_bytes() const { return builder.memory_bytes() + ids.memory_bytes(); }
    };
    using OpenSegments = std::map<json::Day, OpenSegment>;

    int begin_document(json::Tape &tape) override;
    void finish_document(json::Tape &tape) override;
    void accept(const json::TapeView &document, size_t source_bytes) override;
    void refuse(const Fault &fault) override { output_.fault(fault, {file_, line()}); }
    void close(OpenSegments::iterator segment, std::vector<json::Day> days_to_come = {});

    const DocumentRules &rules_;
    size_t memory_bytes_;
    Output output_;
    json::IdGenerator new_ids_;
    OpenSegments open_;
    segment::MemoryBudget budget_;

    // Of the current chunk and document.
    File *file_ = nullptr;
    size_t documents_ = 0;
    json::TapeView id_{nullptr};
    json::Day day_ = 0;
};

} // namespace jsonlake::load
