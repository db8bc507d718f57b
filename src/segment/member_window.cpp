#include "segment/member_window.hpp"

#include <numeric>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

// So that a window stays in the cache.
constexpr uint64_t max_window_values = 1 << 16;
constexpr uint32_t max_copied_bytes = 32;

// Searching a member's parents costs about as much as reading this many values.
constexpr uint64_t search_cost = 8;

} // namespace

MemberWindow::MemberWindow(Node &node) : members_(node.members()), objects_(node.count_of(Tag::Object)) {
    for (const auto &member : members_)
        member_values_ += member->count();
}

std::span<const MemberValue> MemberWindow::members_of(uint32_t object_rank) {
    if (object_rank < first_ || object_rank >= end_)
        move_to(object_rank);
    const uint32_t *start = &starts_[object_rank - first_];
    return {values_.data() + start[0], values_.data() + start[1]};
}

// It starts as one object, and grows while objects are read in order.
void MemberWindow::move_to(uint32_t object_rank) {
    const uint64_t size = end_ - first_;
    if (object_rank >= end_ && object_rank - end_ < size) {
        const uint64_t largest = max_window_values * objects_ / (member_values_ + objects_) + 1;
        return fill(object_rank, object_rank + std::min({4 * size, largest, uint64_t{objects_ - object_rank}}));
    }
    // Where an object has few of the members, jumps soon cost more than a window on all objects.
    const bool is_sparse = members_.size() * objects_ > search_cost * (member_values_ + objects_);
    if (is_sparse && jumps_++ * members_.size() * search_cost > member_values_)
        return fill(0, objects_);
    fill(object_rank, object_rank + 1);
}

// A counting sort by object, which keeps the members in order.
void MemberWindow::fill(uint32_t first, uint32_t end) {
    first_ = end_ = 0;
    starts_.assign(end - first + 2, 0);
    std::vector<std::pair<uint32_t, uint32_t>> ranges;
    ranges.reserve(members_.size());
    for (const auto &member : members_) {
        const auto [from, to] = ranges.emplace_back(member->indexes_in(first, end));
        for (uint32_t index = from; index < to; ++index)
            ++starts_[member->parent_rank(index) - first + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

    values_.clear();
    values_.resize(starts_.back());
    texts_.clear();
    texts_.reserve(values_.size() * max_copied_bytes);
    for (uint32_t position = 0; position < members_.size(); ++position) {
        Node &member = *members_[position];
        for (uint32_t index = ranges[position].first; index < ranges[position].second; ++index)
            values_[starts_[member.parent_rank(index) - first + 1]++] = {position, index, read_scalar(member, index)};
    }
    first_ = first;
    end_ = end;
}

json::Item MemberWindow::read_scalar(Node &member, uint32_t index) {
    const Tag tag = member.tag(index);
    if (tag == Tag::Decimal)
        return json::Item::of((*member.decimals())[member.rank(index)]);
    if (tag == Tag::Null || tag == Tag::False || tag == Tag::True)
        return json::Item::of(to_kind(tag));
    if (tag != Tag::String || member.strings()->lengths().max > max_copied_bytes)
        return MemberValue::unread();

    const std::string_view text = (*member.strings())[member.rank(index)];
    require_intact(text.size() <= max_copied_bytes, "a string is longer than its column's longest");
    texts_.append(text);
    return json::Item::of(json::Kind::String, {texts_.end() - text.size(), text.size()});
}

} // namespace jsonlake::segment
