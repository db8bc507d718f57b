#include "segment/member_table.hpp"

#include "no_postgres.hpp"

namespace jsonlake::segment {

uint32_t MemberTable::find(std::string_view key, size_t max_size) {
    if (const auto found = numbers_.find(key); found != numbers_.end())
        return found->second;
    if (size() >= max_size)
        return refused;
    auto *copy = static_cast<char *>(keys_.allocate(key.size() + 1, 1));
    key = {copy, key.copy(copy, key.size())};
    key_bytes_ += key.size();
    members_.push_back({key});
    return numbers_[key] = size() - 1;
}

void MemberTable::learn_shape(const json::TapeView &object, size_t max_size) {
    shape_.clear();
    is_shape_plain_ = true;
    uint32_t previous = refused;
    object.for_each_member([&](std::string_view key, const json::TapeView & /*value*/) {
        uint32_t number = previous != refused ? members_[previous].next : refused;
        if (number == refused || !json::same_text(key, members_[number].key))
            number = find(key, max_size);
        if (previous != refused)
            members_[previous].next = number;
        previous = number;

        if (number == refused) {
            is_shape_plain_ = false;
            return shape_.push_back({{}, refused});
        }
        Member &member = members_[number];
        if (member.position < shape_.size() && shape_[member.position].member == number) {
            is_shape_plain_ = false;
            shape_[member.position].member = overridden;
        }
        member.position = static_cast<uint32_t>(shape_.size());
        shape_.push_back({member.key, number});
    });
}

} // namespace jsonlake::segment
