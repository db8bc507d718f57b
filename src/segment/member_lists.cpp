#include "segment/member_lists.hpp"

#include <numeric>

#include "no_postgres.hpp"

namespace jsonlake::segment {

bool MemberLists::are_worthwhile(size_t members, uint64_t objects, uint64_t values) {
    constexpr size_t min_members = 128;
    constexpr uint64_t members_per_value = 4;
    return members >= min_members && members * objects >= members_per_value * (values + objects);
}

void MemberLists::write(std::span<const std::vector<uint32_t>> parents, uint32_t objects, Output &out) {
    std::vector<uint32_t> starts(objects + 1);
    for (const std::vector<uint32_t> &ranks : parents)
        for (const uint32_t rank : ranks)
            ++starts[rank + 1];
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    write_integers(starts, out);

    std::vector<uint16_t> positions(starts.back());
    for (size_t position = 0; position < parents.size(); ++position)
        for (const uint32_t rank : parents[position])
            positions[starts[rank]++] = static_cast<uint16_t>(position);
    write_integers(positions, out);
}

MemberLists::MemberLists(Input &directory, Storage &storage, uint32_t members, uint32_t objects)
    : starts_(directory, storage), positions_(directory, storage, members) {
    require_intact(starts_.size() == objects + 1, "lists of members have the wrong length");
}

} // namespace jsonlake::segment
