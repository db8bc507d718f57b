// Which members each object has, for a node whose objects have few of its many. The members' parents say the same, but
// a reader of one document would have to search them all.
#pragma once

#include "segment/column_reader.hpp"
#include "segment/column_writer.hpp"

namespace jsonlake::segment {

class MemberLists {
public:
    static bool are_worthwhile(size_t members, uint64_t objects, uint64_t values);

    // `parents` has the ranks of each member's objects, in the order of the keys.
    static void write(std::span<const std::vector<uint32_t>> parents, uint32_t objects, Output &out);

    MemberLists(Input &directory, Storage &storage, uint32_t members, uint32_t objects);

    uint32_t values() const { return positions_.size(); }

    // Visits the positions, among the node's members, of those that the object has.
    template <class Visit>
    void for_each(uint32_t object_rank, const Visit &visit) {
        const auto first = static_cast<uint32_t>(starts_[object_rank]);
        const auto end = static_cast<uint32_t>(starts_[object_rank + 1]);
        int64_t previous = -1;
        for (uint32_t index = first; index < end; ++index) {
            const int64_t position = positions_[index];
            require_intact(std::exchange(previous, position) < position, "listed members are out of order");
            visit(static_cast<uint32_t>(position));
        }
    }

private:
    IntegerColumn starts_; // and the end of the last
    IntegerColumn positions_;
};

} // namespace jsonlake::segment
