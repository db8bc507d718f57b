#include "scan/heap_reader.hpp"

#include "pg/memory.hpp"

extern "C" {
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "pgstat.h"
#include "storage/predicate.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::scan {
namespace {

// A claim is this part of what is left, so that claims shrink towards the end and all processes finish together.
constexpr BlockNumber claim_divisor = 6;
constexpr BlockNumber max_claimed_blocks = 1024;

constexpr size_t cache_line_bytes = 64;

uint8 alignment_of(char code) {
    return static_cast<uint8>(att_align_nominal(1, code));
}

} // namespace

void HeapReader::begin(const Extent &extent, Snapshot snapshot) {
    end();
    extent_ = extent;
    snapshot_ = snapshot;
    next_partition_ = helped_partitions_ = 0;
    visible_xmin_ = InvalidTransactionId;
}

void HeapReader::end() {
    release_page();
    close_partition();
}

void HeapReader::release_page() {
    if (BufferIsValid(buffer_))
        ReleaseBuffer(std::exchange(buffer_, InvalidBuffer));
}

void HeapReader::close_partition() {
    if (partition_ == nullptr)
        return;
    FreeAccessStrategy(std::exchange(strategy_, nullptr));
    pfree(attributes_.data());
    table_close(std::exchange(partition_, nullptr), NoLock);
}

void HeapReader::open_partition() {
    MemoryContext caller_context = MemoryContextSwitchTo(context_);
    partition_ = table_open(extent_.partitions[partition_index_], AccessShareLock);
    TupleDesc descriptor = RelationGetDescr(partition_);
    attributes_ = pg::allocate_array<Attribute>(collection::document_column(descriptor));
    for (size_t i = 0; i < attributes_.size(); ++i) {
        const FormData_pg_attribute &attribute = *TupleDescAttr(descriptor, static_cast<int>(i));
        attributes_[i] = {attribute.attlen, alignment_of(attribute.attalign)};
    }

    const auto is_fixed = [](const Attribute &attribute) { return attribute.length > 0; };
    has_offsets_ = attributes_.size() > 1 && attributes_.front().length == -1 &&
                   std::all_of(attributes_.begin() + 1, attributes_.end() - 1, is_fixed);
    offsets_.fill(0);

    blocks_ = RelationGetNumberOfBlocks(partition_);
    next_block_ = 0;
    claimed_end_ = extent_.claims != nullptr ? 0 : blocks_;
    wanted_rows_ = extent_.rows;
    if (blocks_ > static_cast<BlockNumber>(NBuffers / 4))
        strategy_ = GetAccessStrategy(BAS_BULKREAD);
    if (extent_.sample_pages == 0) {
        PredicateLockRelation(partition_, snapshot_);
        pgstat_count_heap_scan(partition_);
    }
    MemoryContextSwitchTo(caller_context);
}

// In parallel, a process first takes partitions of its own, and then helps with those that are not done.
bool HeapReader::next_partition() {
    close_partition();
    const size_t count = extent_.partitions.size();
    ParallelClaims *const claims = extent_.claims;
    do {
        partition_index_ = claims != nullptr ? claims->partitions++ : next_partition_++;
        if (partition_index_ >= count) {
            if (claims == nullptr || helped_partitions_ == count)
                return false;
            partition_index_ = count - ++helped_partitions_;
        }
    } while (!OidIsValid(extent_.partitions[partition_index_]) ||
             (claims != nullptr && claims->blocks(partition_index_) == InvalidBlockNumber));
    open_partition();
    return true;
}

// Processes may see different sizes, but blocks that came after the smallest hold nothing that the snapshot sees.
bool HeapReader::claim_blocks() {
    if (extent_.claims == nullptr)
        return false;
    std::atomic<uint32> &claimed = extent_.claims->blocks(partition_index_);
    next_block_ = claimed;
    do {
        if (next_block_ >= blocks_) {
            claimed = InvalidBlockNumber;
            return false;
        }
        claimed_end_ = next_block_ + std::clamp((blocks_ - next_block_) / claim_divisor, 1U, max_claimed_blocks);
    } while (!claimed.compare_exchange_weak(next_block_, claimed_end_));
    return true;
}

bool HeapReader::next_block(BlockNumber &block) {
    for (;;) {
        if (partition_ != nullptr && !extent_.rows.empty())
            next_block_ = wanted_rows_.empty() ? blocks_ : ItemPointerGetBlockNumberNoCheck(wanted_rows_.data());
        if (partition_ != nullptr && (next_block_ < claimed_end_ || claim_blocks()))
            break;
        if (!next_partition())
            return false;
    }
    block = next_block_;
    // A sample runs from the first page to the last.
    const BlockNumber samples = extent_.sample_pages;
    next_block_ += samples == 0 ? 1 : samples == 1 ? blocks_ : std::max((blocks_ - 1) / (samples - 1), 1U);
    return true;
}

// A load's rows share their xmin, so one answer serves them all, and their pages are not dirtied for hint bits.
bool HeapReader::is_like_visible(HeapTupleHeader row) const {
    return (row->t_infomask & (HEAP_XMAX_INVALID | HEAP_XMIN_INVALID)) == HEAP_XMAX_INVALID &&
           HeapTupleHeaderGetRawXmin(row) == visible_xmin_ && TransactionIdIsValid(visible_xmin_);
}

bool HeapReader::is_visible(const Row &row, BlockNumber block, OffsetNumber offset) {
    HeapTupleData tuple{row.length, {}, RelationGetRelid(partition_), row.header};
    ItemPointerSet(&tuple.t_self, block, offset);
    const bool visible = HeapTupleSatisfiesVisibility(&tuple, snapshot_, buffer_);
    const TransactionId xmin = HeapTupleHeaderGetRawXmin(row.header);
    if (IsolationIsSerializable() && extent_.sample_pages == 0)
        HeapCheckForSerializableConflictOut(visible, partition_, &tuple, buffer_, snapshot_);
    else if (visible && !HeapTupleHeaderXminFrozen(row.header) && !TransactionIdIsCurrentTransactionId(xmin))
        visible_xmin_ = xmin;
    return visible;
}

size_t HeapReader::collect_visible(BlockNumber block) {
    Page page = BufferGetPage(buffer_);
#if PG_VERSION_NUM < 170000
    TestForOldSnapshot(snapshot_, partition_, page);
#endif
    const bool all_visible = PageIsAllVisible(page) && !snapshot_->takenDuringRecovery;
    const OffsetNumber last = PageGetMaxOffsetNumber(page);
    size_t count = 0;
    const auto collect = [&](OffsetNumber offset) {
        ItemId item = PageGetItemId(page, offset);
        if (!ItemIdIsNormal(item))
            return;
        Row &row = rows_[count] = {
            reinterpret_cast<HeapTupleHeader>(PageGetItem(page, item)), nullptr, {}, ItemIdGetLength(item)};
        count += all_visible || is_like_visible(row.header) || is_visible(row, block, offset) ? 1 : 0;
    };

    if (extent_.rows.empty())
        for (OffsetNumber offset = FirstOffsetNumber; offset <= last; ++offset)
            collect(offset);
    for (; !wanted_rows_.empty() && ItemPointerGetBlockNumberNoCheck(wanted_rows_.data()) == block;
         wanted_rows_ = wanted_rows_.subspan(1))
        if (const OffsetNumber offset = wanted_rows_.front().ip_posid; offset >= FirstOffsetNumber && offset <= last)
            collect(offset);
    return count;
}

size_t HeapReader::document_offset(const char *data) const {
    size_t offset = 0;
    for (const Attribute *attribute = attributes_.data();; ++attribute) {
        if (attribute->length != -1 || !VARATT_NOT_PAD_BYTE(data + offset))
            offset = TYPEALIGN(attribute->alignment, offset);
        if (attribute == &attributes_.back())
            return offset;
        offset = att_addlength_pointer(offset, attribute->length, data + offset);
    }
}

const char *HeapReader::find_document(const Row &row) {
    const int column = static_cast<int>(attributes_.size());
    if ((row.header->t_infomask & HEAP_HASNULL) != 0 || static_cast<int>(HeapTupleHeaderGetNatts(row.header)) < column)
        [[unlikely]] {
        HeapTupleData tuple{row.length, {}, InvalidOid, row.header};
        bool is_null = false;
        const Datum document = heap_getattr(&tuple, column, RelationGetDescr(partition_), &is_null);
        return is_null ? nullptr : DatumGetPointer(document);
    }

    const char *const data = reinterpret_cast<const char *>(row.header) + row.header->t_hoff;
    uint16 &known = offsets_[static_cast<uint8>(*data)];
    if (known != 0 && VARATT_NOT_PAD_BYTE(data + known)) [[likely]]
        return data + known;
    const size_t offset = document_offset(data);
    // A value with a one-byte header follows no padding.
    if (has_offsets_ && VARATT_IS_SHORT(data) && !VARATT_IS_EXTERNAL(data) && VARATT_IS_SHORT(data + offset))
        known = static_cast<uint16>(offset);
    return data + offset;
}

std::span<const HeapReader::Row> HeapReader::next_page() {
    size_t count = 0;
    while (count == 0) {
        CHECK_FOR_INTERRUPTS();
        release_page();
        BlockNumber block = 0;
        if (!next_block(block))
            return {};
        buffer_ = ReadBufferExtended(partition_, MAIN_FORKNUM, block, RBM_NORMAL, strategy_);
        // Rows lie backwards in a page, and most of the time goes to waiting for them.
        for (size_t line = 0; line < BLCKSZ && extent_.rows.empty(); line += cache_line_bytes)
            __builtin_prefetch(BufferGetPage(buffer_) + line);
        heap_page_prune_opt(partition_, buffer_);
        LockBuffer(buffer_, BUFFER_LOCK_SHARE);
        count = collect_visible(block);
        // The pin keeps the rows where they are.
        LockBuffer(buffer_, BUFFER_LOCK_UNLOCK);
    }
    for (Row &row : std::span(rows_).first(count)) {
        row.document = find_document(row);
        if (row.document != nullptr)
            row.reference =
                collection::StoredReference::parse(PointerGetDatum(row.document)).value_or(collection::Reference{});
    }
    return std::span(rows_).first(count);
}

} // namespace jsonlake::scan
