// The stage of documents. A batch comes from one partition, and is either all of one segment or all inline.
#pragma once

#include "collection/lazy_document.hpp"
#include "collection/partitions.hpp"
#include "scan/heap_reader.hpp"
#include "scan/locator.hpp"

namespace jsonlake::scan {

// The table that is scanned: a collection, or any one table of the access method.
struct Source {
    Oid relation;
    Index range_index;
    AttrNumber document_column;
    AttrNumber day_column; // or none
    std::span<const Oid> partitions;
    std::span<const collection::DayRange> days; // empty for a partition whose bounds are not two dates
};

struct ReadCounts {
    uint64 segments = 0;
    uint64 skipped_segments = 0;
    uint64 inline_documents = 0;
    uint64 bytes = 0;

    ReadCounts operator+(const ReadCounts &more) const {
        return {segments + more.segments, skipped_segments + more.skipped_segments,
                inline_documents + more.inline_documents, bytes + more.bytes};
    }
};

class DocumentStage final : public Stage {
public:
    DocumentStage(Stage &once, CurrentSegment &current, const Source &source, MemoryContext context);

    // The place of whole documents. Asking for it makes the scan open segments.
    Locator &documents();

    // A column of the row, by id.
    const Array<NullableDatum> &column(AttrNumber attribute);

    void expect_whole_documents() { builds_documents_ = true; }

    // Lasts until the next call.
    NullableDatum whole_document(uint32 position, collection::LazyDocument &lazy) const;

    // A condition that reads only the day, and so can rule out partitions.
    void add_day_condition(Operand &condition) { day_conditions_.push_back(&condition); }

    // The partitions, with InvalidOid for those that are ruled out.
    std::span<const Oid> prune();
    // The same, as of the last time. Empty before the first.
    std::span<const Oid> live_partitions() const { return live_partitions_; }

    // `last` is the stage whose outlook decides whether a segment is read.
    void begin(const Extent &extent, Snapshot snapshot, const Stage &last);
    void end();

    // Since the last call.
    ReadCounts take_counts();

private:
    class Documents final : public Items {
        using Items::Items;
        segment::Value other(uint32 id) override;
    };

    struct HeapColumn {
        AttrNumber attribute;
        AttrNumber in_partition;
        Array<NullableDatum> values;
    };

    struct OpenSegment {
        collection::SegmentId id;
        std::shared_ptr<segment::Segment> segment; // null if it is skipped
        uint64 counted_bytes = 0;
    };

    uint32 fill() override;
    void enter_partition();
    bool enter_segment(collection::SegmentId id);
    void count_bytes(OpenSegment &open);
    void close_segments(size_t kept);
    uint32 take_rows(uint32 count, collection::SegmentId segment);
    void take_inline(const HeapReader::Row &row, uint32 id);
    void take_columns(const HeapReader::Row &row, uint32 id);
    Datum keep(Datum value, int16 length);

    CurrentSegment &current_;
    Source source_;
    MemoryContext context_;
    MemoryContext batch_context_ = nullptr;
    Documents items_;
    Locator locator_;
    bool reads_paths_ = false;
    bool builds_documents_ = false;
    std::list<HeapColumn> columns_;
    std::vector<Operand *> day_conditions_;
    std::vector<Oid> live_partitions_;
    const Stage *last_ = this;

    HeapReader heap_;
    std::span<const HeapReader::Row> page_;
    Oid partition_ = InvalidOid;
    std::optional<json::Day> only_day_;
    std::list<OpenSegment> open_segments_; // most recently used first
    uint32 max_batch_rows_ = max_rows;
    size_t batch_bytes_ = 0;
    Array<collection::SegmentId> segments_; // by id
    Array<const varlena *> inline_;         // by id
    ReadCounts counts_;
};

} // namespace jsonlake::scan
