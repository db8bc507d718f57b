#include "segment/value.hpp"

#include "segment/assembler.hpp"

#include "no_postgres.hpp"

namespace jsonlake::segment {

using json::JsonbView;
using json::JsonbWriter;
using json::Kind;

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
        object = stored()->node->remainder_of(stored()->rank);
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
