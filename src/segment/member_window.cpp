#include "segment/member_window.hpp"

#include "segment/member_lists.hpp"

#include <numeric>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

// So that a window stays in the cache.
constexpr uint64_t max_window_values = 1 << 16;
constexpr size_t max_window_bytes = size_t{2} << 20;
constexpr uint32_t max_copied_string_bytes = 256;

bool has_bytes(const json::Item &item) {
    return item.kind == json::Kind::String || json::is_container(item.kind);
}

} // namespace

MemberWindow::MemberWindow(Node &node) : node_(node) {
    const uint64_t objects = node.count_of(Tag::Object);
    uint64_t values = objects;
    if (const MemberLists *lists = node.member_lists()) {
        values += lists->values();
        // Until it has a value for every other member, a window costs more than following the lists.
        least_size_ += node.member_count() * objects / (2 * values);
    } else {
        for (const auto &member : node.members())
            values += member->count();
    }
    largest_size_ = max_window_values * objects / values + 1;
}

// It starts as one object, and grows while objects are read in order.
std::optional<std::span<const MemberValue>> MemberWindow::members_of(uint32_t object_rank) {
    if (object_rank < first_ || object_rank >= end_) {
        const uint64_t last_size = end_ - first_;
        const bool is_in_order = object_rank >= end_ && object_rank - end_ < 2 * last_size;
        const uint64_t objects_left = node_.count_of(Tag::Object) - object_rank;
        const uint64_t size = is_in_order ? std::min({4 * last_size, largest_size_, objects_left}) : 1;
        first_ = object_rank;
        end_ = object_rank + size;
        is_filled_ = false;
        if (size >= least_size_)
            fill();
    }
    if (!is_filled_)
        return std::nullopt;
    const uint32_t *start = &starts_[object_rank - first_];
    return std::span(values_.data() + start[0], values_.data() + start[1]);
}

// A counting sort by object, which keeps the members in order.
void MemberWindow::fill() {
    const std::span<const std::unique_ptr<Node>> members = node_.members();
    starts_.assign(end_ - first_ + 2, 0);
    std::vector<std::pair<uint32_t, uint32_t>> ranges;
    ranges.reserve(members.size());
    for (const auto &member : members) {
        const auto [from, to] = ranges.emplace_back(member->indexes_in(first_, end_));
        for (uint32_t index = from; index < to; ++index)
            ++starts_[member->parent_rank(index) - first_ + 2];
    }
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());

    values_.clear();
    values_.resize(starts_.back());
    copies_.clear();
    for (uint32_t position = 0; position < members.size(); ++position) {
        Node &member = *members[position];
        for (uint32_t index = ranges[position].first; index < ranges[position].second; ++index)
            values_[starts_[member.parent_rank(index) - first_ + 1]++] = {position, index, read(member, index)};
    }
    for (MemberValue &value : values_)
        if (has_bytes(value.copy))
            value.copy.data = copies_.data() + value.copy.span;
    is_filled_ = true;
}

// Where the item has bytes, it gets their offset in copies_, which may yet move.
json::Item MemberWindow::read(Node &member, uint32_t index) {
    const Tag tag = member.tag(index);
    if (tag == Tag::Decimal)
        return json::Item::of((*member.decimals())[member.rank(index)]);
    if (tag == Tag::Null || tag == Tag::False || tag == Tag::True)
        return json::Item::of(to_kind(tag));
    if (tag == Tag::Raw || copies_.size() >= max_window_bytes ||
        (tag == Tag::String && member.strings()->lengths().min > max_copied_string_bytes))
        return MemberValue::unread();

    copies_.resize(json::jsonb_format::align(copies_.size()));
    const size_t start = copies_.size();
    if (tag == Tag::String)
        copies_.append((*member.strings())[member.rank(index)]);
    else
        assembler_.write_container(member, tag, member.rank(index));
    return {.span = start, .size = static_cast<uint32_t>(copies_.size() - start), .kind = to_kind(tag), .scale = 0};
}

} // namespace jsonlake::segment
