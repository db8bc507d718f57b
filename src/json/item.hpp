// One JSON value without its children: the currency between parser, segments, jsonb and SQL.
#pragma once

#include "json/number.hpp"

#include <string_view>

namespace jsonlake::json {

// A number comes as a Decimal or as a Numeric, whichever its source holds; both stand for the same JSON type.
enum class Kind : uint8_t { Null, False, True, Decimal, Numeric, String, Object, Array };

constexpr bool is_container(Kind kind) {
    return kind == Kind::Object || kind == Kind::Array;
}

struct Item {
    union {
        const char *data; // String: the text; Numeric: a numeric varlena
        int64_t units;    // Decimal
        size_t span;      // container on a tape: the items from this one to its last descendant
    };
    uint32_t size; // bytes at `data`, or members or elements
    Kind kind;
    uint8_t scale; // Decimal

    static Item of(Kind kind) { return {.span = 1, .size = 0, .kind = kind, .scale = 0}; }
    static Item of(Kind kind, std::string_view bytes) {
        return {.data = bytes.data(), .size = static_cast<uint32_t>(bytes.size()), .kind = kind, .scale = 0};
    }
    static Item of(Decimal number) {
        return {.units = number.units, .size = 0, .kind = Kind::Decimal, .scale = static_cast<uint8_t>(number.scale)};
    }

    std::string_view bytes() const { return {data, size}; }
    Decimal decimal() const { return {units, scale}; }
};
static_assert(sizeof(Item) == 16);

// Nothing for a value that is no number, or is too wide.
inline std::optional<Decimal> as_decimal(const Item &item) {
    if (item.kind == Kind::Decimal)
        return item.decimal();
    return item.kind == Kind::Numeric ? to_decimal(item.data) : std::nullopt;
}

// The order of an object's keys in jsonb.
inline bool key_less(std::string_view a, std::string_view b) {
    return a.size() != b.size() ? a.size() < b.size() : a < b;
}

} // namespace jsonlake::json
