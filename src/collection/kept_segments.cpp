#include "collection/kept_segments.hpp"

#include "collection/bulk_writer.hpp"
#include "collection/segment_store.hpp"
#include "pg/guard.hpp"
#include "segment/shapes.hpp"

namespace jsonlake::collection {

void KeptSegments::count(const Reference *reference) {
    if (reference == nullptr) {
        has_inline_documents_ = true;
        return;
    }
    Rows &rows = rows_[reference->segment];
    ++rows.count;
    rows.runs += reference->segment != last_.segment || reference->row != last_.row + 1 ? 1 : 0;
    last_ = *reference;
}

void KeptSegments::choose_and_copy(Relation old_table, Relation new_table) {
    const Oid old_id = RelationGetRelid(old_table);
    std::vector<SegmentId> kept;
    std::vector<SegmentId> small;
    bool shreds_any = has_inline_documents_;
    bool are_small_ones_compacted = true;
    for (const auto &[id, rows] : rows_) {
        const std::unique_ptr<segment::Segment> segment = open_own_segment(old_id, id);
        // Concurrent writers interleave their rows, which slows every scan.
        constexpr uint32 few_runs = 8;
        const bool is_in_order = rows.runs <= few_runs + rows.count / segment::max_block_values;
        if (rows.count != segment->documents() || !is_in_order ||
            (!segment->is_compacted() && segment::gains_from_sorting(segment->root()))) {
            shreds_any = true;
        } else if (segment::is_full(2 * rows.count, 2 * segment->source_bytes())) {
            kept.push_back(id);
        } else {
            small.push_back(id);
            are_small_ones_compacted &= segment->is_compacted();
        }
    }
    // Small segments are merged if there is anything to merge them with.
    if (!shreds_any && (small.size() == 1 || are_small_ones_compacted))
        kept.insert(kept.end(), small.begin(), small.end());

    for (const SegmentId id : kept) {
        const segment::Encoded copy = open_own_segment(old_id, id)->compacted_copy();
        new_ids_[id] = pg::call([&] {
            const SegmentId new_id = new_segment_id(new_table);
            WriteProgress progress;
            write_segment(new_table, new_id, copy, 0, progress);
            return new_id;
        });
    }
}

std::optional<Reference> KeptSegments::find(Reference old) const {
    const auto found = new_ids_.find(old.segment);
    return found != new_ids_.end() ? std::optional(Reference{found->second, old.row}) : std::nullopt;
}

} // namespace jsonlake::collection
