#include "segment/value.hpp"

#include "json/jsonb_writer.hpp"

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

using json::JsonbView;
using json::JsonbWriter;
using json::Kind;

std::optional<JsonbView> remainder_of(Node &node, uint32_t object_rank) {
    Node *const remainder = node.remainder();
    const uint32_t index = remainder != nullptr ? remainder->index_in(object_rank) : absent;
    if (index == absent)
        return std::nullopt;
    const JsonbView object = remainder->raw(index);
    require_intact(object.kind() == Kind::Object, "a remainder is not an object");
    return object;
}

class Assembler {
public:
    explicit Assembler(Bytes &out) : out_(out) {}

    void write_container(Node &node, Tag tag, uint32_t rank) {
        if (tag == Tag::Object)
            return write_object(node, rank);
        const auto [first, end] = node.element_range(rank);
        JsonbWriter array(out_, Kind::Array, end - first);
        for (uint32_t index = first; index < end; ++index)
            add(array, *node.elements(), index);
    }

private:
    void add(JsonbWriter &parent, Node &node, uint32_t index) {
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
    void merge(const Node &node, size_t first, const std::optional<JsonbView> &remainder, const OnStored &on_stored,
               const OnJsonb &on_jsonb) {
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

    void write_object(Node &node, uint32_t rank) {
        const size_t first = members_.size();
        node.list_members(rank, members_);
        const std::optional<JsonbView> remainder = remainder_of(node, rank);

        JsonbWriter object(out_, Kind::Object,
                           static_cast<uint32_t>(members_.size() - first) + (remainder ? remainder->size() : 0));
        const std::span<const std::unique_ptr<Node>> nodes = node.members();
        merge(
            node, first, remainder, [&](MemberValue stored) { object.add_string(node.member_key(stored.position)); },
            [&](std::string_view key, const JsonbView & /*value*/) { object.add_string(key); });
        merge(
            node, first, remainder,
            [&](MemberValue stored) {
                stored.is_read() ? object.add_scalar(stored.scalar)
                                 : add(object, *nodes[stored.position], stored.index);
            },
            [&](std::string_view /*key*/, const JsonbView &value) { object.add_copy(value); });
        members_.resize(first);
    }

    Bytes &out_;
    Buffer<MemberValue> members_; // of the objects being written, innermost last
};

} // namespace

uint32_t Value::size() const {
    if (jsonb() != nullptr)
        return jsonb()->size();
    const auto [first, end] = stored()->node->element_range(stored()->rank);
    return end - first;
}

Value Value::element(uint32_t index) const {
    if (jsonb() != nullptr)
        return Value(jsonb()->element(index));
    Node &node = *stored()->node;
    return {*node.elements(), node.element_range(stored()->rank).first + index};
}

std::optional<Value> Value::member(std::string_view key) const {
    std::optional<JsonbView> object;
    if (jsonb() != nullptr) {
        object = *jsonb();
    } else if (Node *member = stored()->node->member(key)) {
        const uint32_t index = member->index_in(stored()->rank);
        return index != absent ? std::optional(Value(*member, index)) : std::nullopt;
    } else {
        object = remainder_of(*stored()->node, stored()->rank);
    }
    const auto found = object ? object->member(key) : std::nullopt;
    return found ? std::optional(Value(*found)) : std::nullopt;
}

void assemble(const Value &value, Bytes &out) {
    if (const JsonbView *jsonb = value.jsonb())
        json::write_jsonb(*jsonb, out);
    else if (json::is_container(value.kind()))
        Assembler(out).write_container(*value.stored()->node, value.stored()->tag, value.stored()->rank);
    else
        JsonbWriter::scalar_root(out).add_scalar(value.item());
}

void assemble(const Value &value, std::span<const json::Step> members, Bytes &out) {
    if (members.empty() || value.kind() != Kind::Object)
        return assemble(value, out);
    const std::optional<Value> member = value.member(members.front().key);
    JsonbWriter object(out, Kind::Object, member ? 1 : 0);
    if (!member)
        return;
    object.add_string(members.front().key);
    if (!json::is_container(member->kind()))
        return object.add_scalar(member->item());
    while (out.size() != json::jsonb_format::align(out.size()))
        out.push_back(0);
    assemble(*member, members.subspan(1), out);
    object.end_container();
}

} // namespace jsonlake::segment
