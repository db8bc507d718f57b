// Numbers the keys of the objects at one path, and remembers the order in which they last came.
#pragma once

#include "segment/hash.hpp"
#include "json/tape.hpp"

#include <memory_resource>
#include <span>

namespace jsonlake::segment {

using json::Buffer;

class MemberTable {
public:
    // In place of a number: the key has none, or comes again in the same object.
    static constexpr uint32_t refused = UINT32_MAX;
    static constexpr uint32_t overridden = UINT32_MAX - 1;

    // One position in an object.
    struct Slot {
        std::string_view key;
        uint32_t member;
    };

    uint32_t size() const { return static_cast<uint32_t>(members_.size()); }
    std::string_view key(uint32_t member) const { return members_[member].key; }
    std::span<const Slot> shape() const { return shape_; }
    size_t memory_bytes() const { return key_bytes_ + size() * (sizeof(Member) + 3 * sizeof(Slot)); }

    // Objects mostly have the same keys in the same order, which saves looking them up. If so, each has a number.
    bool has_last_shape(const json::TapeView &object) const {
        if (!is_shape_plain_ || object.size() != shape_.size())
            return false;
        bool same = true;
        const Slot *slot = shape_.data();
        object.for_each_member(
            [&](std::string_view key, const json::TapeView & /*value*/) { same &= json::same_text(key, slot++->key); });
        return same;
    }

    // Gives numbers to new keys, until there are `max_size`.
    void learn_shape(const json::TapeView &object, size_t max_size);

private:
    struct Member {
        std::string_view key;
        uint32_t position = 0;   // in the shape, when last seen
        uint32_t next = refused; // the member that last followed this one
    };

    uint32_t find(std::string_view key, size_t max_size);

    Buffer<Slot> shape_;
    bool is_shape_plain_ = true;
    std::vector<Member> members_;
    StringMap<uint32_t> numbers_;
    std::pmr::monotonic_buffer_resource keys_{64};
    size_t key_bytes_ = 0;
};

} // namespace jsonlake::segment
