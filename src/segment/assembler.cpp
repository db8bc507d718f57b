#include "segment/assembler.hpp"

#include "no_postgres.hpp"

namespace jsonlake::segment {

using json::JsonbView;
using json::JsonbWriter;
using json::Kind;

void Assembler::write_container(Node &node, Tag tag, uint32_t rank) {
    if (tag == Tag::Object)
        return write_object(node, rank);
    const auto [first, end] = node.element_range(rank);
    JsonbWriter array(out_, Kind::Array, end - first);
    for (uint32_t index = first; index < end; ++index)
        add(array, *node.elements(), index);
}

inline void Assembler::add(JsonbWriter &parent, Node &node, uint32_t index) {
    const Tag tag = node.tag(index);
    const uint32_t rank = node.rank(index);
    if (tag == Tag::String) {
        parent.add_string((*node.strings())[rank]);
    } else if (tag == Tag::Object || tag == Tag::Array) {
        write_container(node, tag, rank);
        parent.end_container();
    } else if (tag == Tag::Raw) {
        parent.add_copy(node.raw(rank));
    } else {
        parent.add_scalar(tag == Tag::Decimal ? json::Item::of((*node.decimals())[rank])
                                              : json::Item::of(to_kind(tag)));
    }
}

// Goes through the members from `first` on and those of the remainder together, in the order of their keys.
template <class OnStored, class OnJsonb>
void Assembler::merge(const Node &node, size_t first, const std::optional<JsonbView> &remainder,
                      const OnStored &on_stored, const OnJsonb &on_jsonb) {
    const size_t end = members_.size();
    if (remainder)
        remainder->for_each_member([&](std::string_view key, const JsonbView &value) {
            while (first < end && json::key_less(node.member_key(members_[first].position), key))
                on_stored(members_[first++]);
            on_jsonb(key, value);
        });
    while (first < end)
        on_stored(members_[first++]);
}

void Assembler::write_object(Node &node, uint32_t rank) {
    const size_t first = members_.size();
    node.list_members(rank, members_);
    const std::optional<JsonbView> remainder = node.remainder_of(rank);

    JsonbWriter object(out_, Kind::Object,
                       static_cast<uint32_t>(members_.size() - first) + (remainder ? remainder->size() : 0));
    merge(
        node, first, remainder, [&](MemberValue stored) { object.add_string(node.member_key(stored.position)); },
        [&](std::string_view key, const JsonbView & /*value*/) { object.add_string(key); });
    merge(
        node, first, remainder,
        [&](MemberValue stored) {
            if (!stored.is_read())
                add(object, node.member_at(stored.position), stored.index);
            else if (json::is_container(stored.copy.kind))
                object.add_copy(JsonbView(stored.copy.bytes()));
            else
                object.add_scalar(stored.copy);
        },
        [&](std::string_view /*key*/, const JsonbView &value) { object.add_copy(value); });
    members_.resize(first);
}

} // namespace jsonlake::segment
