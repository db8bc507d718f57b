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

    void write_container(const Value::Stored &place) {
        if (place.tag == Tag::Object)
            return write_object(*place.node, place.rank);
        const auto [first, end] = place.node->element_range(place.rank);
        JsonbWriter array(out_, Kind::Array, end - first);
        for (uint32_t index = first; index < end; ++index)
            add(array, Value(*place.node->elements(), index));
    }

private:
    struct Member {
        std::string_view key;
        Value value;
    };

    void add(JsonbWriter &parent, const Value &value) {
        if (const JsonbView *jsonb = value.jsonb()) {
            parent.add_copy(*jsonb);
        } else if (json::is_container(value.kind())) {
            write_container(Value::Stored(*value.stored()));
            parent.end_container();
        } else {
            parent.add_scalar(value.item());
        }
    }

    void write_object(Node &node, uint32_t rank) {
        const size_t first = members_.size();
        for (const auto &member : node.members())
            if (const uint32_t index = member->index_in(rank); index != absent)
                members_.push_back({member->key(), Value(*member, index)});

        if (const auto remainder = remainder_of(node, rank)) {
            const ptrdiff_t middle = std::ssize(members_);
            remainder->for_each_member([this](std::string_view key, const JsonbView &value) {
                members_.push_back({key, Value(value)});
            });
            std::inplace_merge(members_.begin() + static_cast<ptrdiff_t>(first), members_.begin() + middle,
                               members_.end(),
                               [](const Member &a, const Member &b) { return json::key_less(a.key, b.key); });
        }

        const size_t end = members_.size();
        JsonbWriter object(out_, Kind::Object, static_cast<uint32_t>(end - first));
        for (size_t i = first; i < end; ++i)
            object.add_string(members_[i].key);
        for (size_t i = first; i < end; ++i)
            add(object, members_[i].value);
        members_.erase(members_.begin() + static_cast<ptrdiff_t>(first), members_.end());
    }

    Bytes &out_;
    std::vector<Member> members_; // of the objects being written, innermost last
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
        Assembler(out).write_container(*value.stored());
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
