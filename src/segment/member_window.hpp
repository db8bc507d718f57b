// The members of a run of objects, for a node that has many. Asking each of its columns for one value at a time would
// miss the cache at every step, so they are read a column at a time and sorted by object.
#pragma once

#include "segment/assembler.hpp"

namespace jsonlake::segment {

class MemberWindow {
public:
    static constexpr size_t min_members = 64;

    explicit MemberWindow(Node &node);

    // They last until the next call. Nothing for an object that is cheaper to read alone.
    std::optional<std::span<const MemberValue>> members_of(uint32_t object_rank);

private:
    void fill();
    json::Item read(Node &member, uint32_t index);

    Node &node_;
    uint64_t largest_size_;
    uint64_t least_size_ = 2;

    uint32_t first_ = 0;
    uint32_t end_ = 0;
    bool is_filled_ = false;
    Buffer<uint32_t> starts_; // in values_, for each object
    Buffer<MemberValue> values_;
    Bytes copies_; // of strings and containers, which outlast Segment::trim
    Assembler assembler_{copies_};
};

} // namespace jsonlake::segment
