// Reads the visible rows of a collection's partitions, a page at a time. It goes to the pages itself because a
// document's row takes only a few nanoseconds of other work, and a slot would take ten times that.
#pragma once

#include "collection/reference.hpp"

#include <atomic>
#include <span>

extern "C" {
#include "access/htup_details.h"
#include "storage/bufmgr.h"
}

namespace jsonlake::scan {

// In shared memory, followed by a counter of claimed blocks for each partition.
struct ParallelClaims {
    std::atomic<uint32> partitions;

    std::atomic<uint32> &blocks(size_t partition) { return (&partitions)[partition + 1]; }
    static size_t size(size_t partitions) { return (partitions + 1) * sizeof(ParallelClaims); }
};

// Which pages to read.
struct Extent {
    std::span<const Oid> partitions;       // InvalidOid for one that is pruned
    ParallelClaims *claims = nullptr;      // those that no other process has taken
    std::span<const ItemPointerData> rows; // if not empty: just these rows, in order
    BlockNumber sample_pages = 0;          // if not zero: this many, spread over each partition
};

class HeapReader {
public:
    struct Row {
        HeapTupleHeader header;
        const char *document;            // null for none
        collection::Reference reference; // InvalidOid unless the document is that
        uint32 length;
    };

    explicit HeapReader(MemoryContext context) : context_(context) {}

    void begin(const Extent &extent, Snapshot snapshot);
    void end();

    // The rows of the next page that has any. They last until the next call.
    std::span<const Row> next_page();

    Relation partition() const { return partition_; }
    size_t partition_index() const { return partition_index_; }

private:
    struct Attribute {
        int16 length;
        uint8 alignment;
    };

    bool next_block(BlockNumber &block);
    bool claim_blocks();
    bool next_partition();
    void open_partition();
    void close_partition();
    void release_page();
    size_t collect_visible(BlockNumber block);
    bool is_like_visible(HeapTupleHeader row) const;
    bool is_visible(const Row &row, BlockNumber block, OffsetNumber offset);
    const char *find_document(const Row &row);
    size_t document_offset(const char *data) const;

    MemoryContext context_;
    Extent extent_;
    Snapshot snapshot_ = nullptr;
    size_t helped_partitions_ = 0;
    size_t partition_index_ = 0;
    size_t next_partition_ = 0;

    Relation partition_ = nullptr;
    BufferAccessStrategy strategy_ = nullptr;
    std::span<Attribute> attributes_; // up to the document's column
    // Where only the first attribute varies in length, its one-byte header says where a reference lies.
    bool has_offsets_ = false;
    std::array<uint16, 256> offsets_{};
    BlockNumber blocks_ = 0;
    BlockNumber next_block_ = 0;
    BlockNumber claimed_end_ = 0;
    std::span<const ItemPointerData> wanted_rows_;

    Buffer buffer_ = InvalidBuffer;
    std::array<Row, MaxHeapTuplesPerPage> rows_;
    TransactionId visible_xmin_ = InvalidTransactionId;
};

} // namespace jsonlake::scan
