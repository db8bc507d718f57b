// The members of a run of objects, for a node that has many. Asking each of its columns for one value at a time would
// miss the cache at every step, so they are read a column at a time and sorted by object.
#pragma once

#include "segment/reader.hpp"

namespace jsonlake::segment {

class MemberWindow {
public:
    static constexpr size_t min_members = 64;

    explicit MemberWindow(Node &node);

    // They last until the next call.
    std::span<const MemberValue> members_of(uint32_t object_rank);

private:
    void move_to(uint32_t object_rank);
    void fill(uint32_t first, uint32_t end);
    json::Item read_scalar(Node &member, uint32_t index);

    std::span<const std::unique_ptr<Node>> members_;
    uint32_t objects_;
    uint64_t member_values_ = 0;
    uint64_t jumps_ = 0;

    uint32_t first_ = 0;
    uint32_t end_ = 0;
    Buffer<uint32_t> starts_; // in values_, for each object
    Buffer<MemberValue> values_;
    Bytes texts_; // copies, which outlast Segment::trim
};

} // namespace jsonlake::segment
