#include "scan/document_stage.hpp"

#include "collection/shared_segment.hpp"
#include "pg/memory.hpp"
#include "scan/expression.hpp"

extern "C" {
#include "access/detoast.h"
#include "utils/date.h"
}

namespace jsonlake::scan {
namespace {

using collection::SegmentId;

// Of JSON in a batch. The strings of a batch stay decoded, and should stay in the processor's cache.
constexpr uint64 max_batch_bytes = uint64{2} << 20;

// Concurrent writers interleave the rows of their segments.
constexpr size_t max_open_segments = 8;

} // namespace

DocumentStage::DocumentStage(Stage &once, CurrentSegment &current, const Source &source, MemoryContext context)
    : Stage(&once, current), current_(current), source_(source), context_(context), items_(*this), locator_(items_),
      heap_(context) {
    items_.are_documents = true;
}

Locator &DocumentStage::documents() {
    reads_paths_ = true;
    return locator_;
}

const Array<NullableDatum> &DocumentStage::column(AttrNumber attribute) {
    const auto known = std::ranges::find(columns_, attribute, &HeapColumn::attribute);
    return (known != columns_.end() ? *known : columns_.emplace_back(HeapColumn{attribute})).values;
}

NullableDatum DocumentStage::whole_document(uint32 position, collection::LazyDocument &lazy) const {
    const uint32 row = id(position);
    const uint32 index = items_.indexes[row];
    if (index >= elsewhere)
        return {PointerGetDatum(inline_[row]), index == segment::absent};
    return {lazy.point_at(partition_, {segments_[row], index}), false};
}

segment::Value DocumentStage::Documents::other(uint32 id) {
    auto &documents = static_cast<DocumentStage &>(stage);
    const varlena *&document = documents.inline_[id];
    if (VARATT_IS_EXTERNAL(document) || VARATT_IS_COMPRESSED(document)) {
        MemoryContext caller_context = MemoryContextSwitchTo(documents.batch_context_);
        document = PG_DETOAST_DATUM(PointerGetDatum(document));
        MemoryContextSwitchTo(caller_context);
    }
    return segment::Value(json::JsonbView({VARDATA_ANY(document), VARSIZE_ANY_EXHDR(document)}));
}

// Runs the conditions over a batch that has a row for each day of the partition. Kernels raise no errors.
std::span<const Oid> DocumentStage::prune() {
    live_partitions_.assign(source_.partitions.begin(), source_.partitions.end());
    for (size_t i = 0; i < live_partitions_.size() && !day_conditions_.empty(); ++i) {
        const auto [first, end] = source_.days[i];
        const int64 days = int64{end} - first;
        if (days <= 0 || days > max_rows)
            continue;
        auto &values = std::ranges::find(columns_, source_.day_column, &HeapColumn::attribute)->values;
        for (json::Day day = first; day < end; ++day)
            values[day - first] = {DateADTGetDatum(day), false};
        select(0, static_cast<uint32>(days));
        for (Operand *condition : day_conditions_) {
            const Vector &result = condition->vector();
            narrow([&](uint32 position) { return result.is_true(position) || result.is_unusual(position); });
        }
        if (count() == 0)
            live_partitions_[i] = InvalidOid;
    }
    return live_partitions_;
}

void DocumentStage::begin(const Extent &extent, Snapshot snapshot, const Stage &last) {
    end();
    if (batch_context_ == nullptr)
        batch_context_ = AllocSetContextCreate(context_, "jsonlake batch", ALLOCSET_DEFAULT_SIZES);
    last_ = &last;
    heap_.begin(extent, snapshot);
}

void DocumentStage::end() {
    heap_.end();
    page_ = {};
    partition_ = InvalidOid;
    close_segments(0);
}

void DocumentStage::count_bytes(OpenSegment &open) {
    if (const uint64 read = open.segment ? open.segment->bytes_read() : 0; read > 0)
        counts_.bytes += read - std::exchange(open.counted_bytes, read);
}

ReadCounts DocumentStage::take_counts() {
    for (OpenSegment &open : open_segments_)
        count_bytes(open);
    return std::exchange(counts_, {});
}

void DocumentStage::close_segments(size_t kept) {
    for (; open_segments_.size() > kept; open_segments_.pop_back())
        count_bytes(open_segments_.back());
    current_ = {nullptr, current_.serial + 1};
}

void DocumentStage::enter_partition() {
    partition_ = RelationGetRelid(heap_.partition());
    close_segments(0);
    for (HeapColumn &column : columns_)
        column.in_partition = get_attnum(partition_, get_attname(source_.relation, column.attribute, false));
    const auto [first, end] = source_.days[heap_.partition_index()];
    only_day_ = int64{end} - first == 1 ? std::optional(first) : std::nullopt;
}

// Returns false if the segment is to be skipped.
bool DocumentStage::enter_segment(SegmentId id) {
    const auto known = std::ranges::find(open_segments_, id, &OpenSegment::id);
    const bool is_new = known == open_segments_.end();
    if (!is_new) {
        open_segments_.splice(open_segments_.begin(), open_segments_, known);
    } else {
        close_segments(max_open_segments - 1);
        open_segments_.push_front({id, collection::open_reader(partition_, id)});
    }

    std::shared_ptr<segment::Segment> &segment = open_segments_.front().segment;
    if (current_.segment != segment.get())
        current_ = {segment.get(), current_.serial + 1};
    if (is_new && last_->outlook() == Outlook::NoRows) {
        ++counts_.skipped_segments;
        count_bytes(open_segments_.front());
        segment.reset();
        current_ = {nullptr, current_.serial + 1};
    }
    if (!segment)
        return false;

    counts_.segments += is_new ? 1 : 0;
    segment->trim(0);
    const uint64 average_bytes = segment->source_bytes() / std::max(segment->documents(), 1U);
    max_batch_rows_ = static_cast<uint32>(std::clamp<uint64>(max_batch_bytes / (average_bytes + 1), 1, max_rows));
    return true;
}

// The page may be gone by the time that the value is read. A pointer to a toasted value stays a pointer.
Datum DocumentStage::keep(Datum value, int16 length) {
    const size_t size = att_addlength_datum(0, length, value);
    return PointerGetDatum(std::memcpy(MemoryContextAlloc(batch_context_, size), DatumGetPointer(value), size));
}

void DocumentStage::take_columns(const HeapReader::Row &row, uint32 id) {
    TupleDesc descriptor = RelationGetDescr(heap_.partition());
    HeapTupleData tuple{row.length, {}, partition_, row.header};
    for (HeapColumn &column : columns_) {
        NullableDatum &value = column.values[id];
        if (column.attribute == source_.day_column && only_day_) {
            value = {DateADTGetDatum(*only_day_), false};
            continue;
        }
        value.value = heap_getattr(&tuple, column.in_partition, descriptor, &value.isnull);
        if (const auto &attribute = *TupleDescAttr(descriptor, column.in_partition - 1);
            !attribute.attbyval && !value.isnull)
            value.value = keep(value.value, attribute.attlen);
    }
}

void DocumentStage::take_inline(const HeapReader::Row &row, uint32 id) {
    items_.indexes[id] = row.document != nullptr ? elsewhere : segment::absent;
    if (row.document == nullptr)
        return;
    inline_[id] = reinterpret_cast<varlena *>(DatumGetPointer(keep(PointerGetDatum(row.document), -1)));
    ++counts_.inline_documents;
    if ((batch_bytes_ += toast_raw_datum_size(PointerGetDatum(row.document))) >= max_batch_bytes)
        max_batch_rows_ = id + 1;
}

// Takes rows of the page for as long as they belong in the batch. `segment` is InvalidOid for inline documents.
uint32 DocumentStage::take_rows(uint32 count, SegmentId segment) {
    const bool takes_any = !reads_paths_;
    const uint32 first = count;
    const HeapReader::Row *row = page_.data();
    uint32 highest_row = 0;
    for (const auto *end = row + page_.size();
         row < end && count < max_batch_rows_ && (takes_any || row->reference.segment == segment); ++row, ++count) {
        segments_[count] = row->reference.segment;
        items_.indexes[count] = row->reference.row;
        highest_row = std::max(highest_row, row->reference.row);
        if (!OidIsValid(row->reference.segment)) [[unlikely]]
            take_inline(*row, count);
    }
    if (current_.segment != nullptr)
        current_.segment->checked_row(highest_row);
    for (uint32 id = first; id < count && !columns_.empty(); ++id)
        take_columns(page_[id - first], id);
    page_ = page_.subspan(count - first);
    return count;
}

uint32 DocumentStage::fill() {
    MemoryContextReset(batch_context_);
    batch_bytes_ = 0;
    uint32 count = 0;
    SegmentId segment = InvalidOid;
    while (!page_.empty() || !(page_ = heap_.next_page()).empty()) {
        if (RelationGetRelid(heap_.partition()) != partition_) {
            if (count > 0)
                break;
            enter_partition();
        }
        if (count == 0) {
            segment = reads_paths_ ? page_.front().reference.segment : InvalidOid;
            max_batch_rows_ = max_rows;
            if (!OidIsValid(segment) && current_.segment != nullptr)
                current_ = {nullptr, current_.serial + 1};
            if (OidIsValid(segment) && !enter_segment(segment)) {
                const auto is_kept = [&](const HeapReader::Row &row) { return row.reference.segment != segment; };
                page_ = {std::ranges::find_if(page_, is_kept), page_.end()};
                continue;
            }
        }
        count = take_rows(count, segment);
        // Unopened documents may be of any size, and a long batch of large ones would leave other processes idle.
        if (!page_.empty() || count == max_batch_rows_ || (builds_documents_ && !reads_paths_))
            break;
    }
    items_.node = current_.segment != nullptr ? &current_.segment->root() : nullptr;
    items_.all_stored = items_.node != nullptr;
    return count;
}

} // namespace jsonlake::scan
