// A JSON value wherever it is kept, in columns or in jsonb, so that paths and assembly are written once for both.
#pragma once

#include "segment/reader.hpp"
#include "json/path.hpp"

#include <variant>

namespace jsonlake::segment {

// Lasts until its segment is trimmed, if it is jsonb from there.
class Value {
public:
    struct Stored {
        Node *node;
        Tag tag; // never Raw
        uint32_t rank;
    };

    explicit Value(const json::JsonbView &jsonb) : place_(jsonb) {}

    // `index` is below the node's count.
    Value(Node &node, uint32_t index) : place_(Stored{&node, node.tag(index), node.rank(index)}) {
        if (const Stored place = *stored(); place.tag == Tag::Raw) [[unlikely]]
            place_ = node.raw(place.rank);
    }

    const Stored *stored() const { return std::get_if<Stored>(&place_); }
    const json::JsonbView *jsonb() const { return std::get_if<json::JsonbView>(&place_); }

    // As for JsonbView, but size() is for arrays only.
    json::Kind kind() const { return stored() != nullptr ? to_kind(stored()->tag) : jsonb()->kind(); }
    json::Item item() const;
    uint32_t size() const;
    Value element(uint32_t index) const;
    std::optional<Value> member(std::string_view key) const;

private:
    std::variant<Stored, json::JsonbView> place_;
};

inline json::Item Value::item() const {
    const Stored *place = stored();
    if (place == nullptr)
        return jsonb()->item();
    if (place->tag == Tag::Decimal)
        return json::Item::of((*place->node->decimals())[place->rank]);
    if (place->tag == Tag::String)
        return json::Item::of(json::Kind::String, (*place->node->strings())[place->rank]);
    return json::Item::of(to_kind(place->tag));
}

// Appends `value` as a root: what follows the varlena header of a jsonb.
void assemble(const Value &value, Bytes &out);

// The same, but the objects along `members` keep only that member.
void assemble(const Value &value, std::span<const json::Step> members, Bytes &out);

} // namespace jsonlake::segment
