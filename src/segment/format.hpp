// The stored form of a segment. docs/design.md describes it.
#pragma once

#include "json/iso_time.hpp"
#include "json/item.hpp"

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace jsonlake::segment {

using json::Buffer;
using json::Bytes;

constexpr uint32_t magic = 0x4B414C4A; // "JLAK"
constexpr uint16_t format_version = 1;

// The only kind so far has one heap row for each of its documents.
constexpr uint16_t row_per_document_kind = 1;

// Followed by the directory, and then by the blocks in the directory's order.
struct Header {
    uint32_t magic;
    uint16_t version;
    uint16_t kind;
    uint32_t directory_bytes;
    uint32_t directory_checksum;
};
static_assert(sizeof(Header) == 16);

// A finished segment: the concatenation of its parts.
struct Encoded {
    uint32_t documents = 0;
    std::vector<std::string> parts;

    size_t size() const;
};

// The header and the directory, around the root's part of it.
std::string encode_front(uint64_t source_bytes, bool compacted, std::string_view root);

// What follows the members of a node that has objects, as bits.
constexpr uint8_t has_remainder = 1;
constexpr uint8_t has_member_lists = 2;

// How one value at a path is stored. Raw is jsonb: wide numbers, and whatever got no columns.
enum class Tag : uint8_t { Null, False, True, Decimal, Raw, String, Object, Array };
constexpr size_t tag_count = 8;

// Tags are pinned to the kinds of the same names, which makes conversion a cast.
constexpr Tag to_tag(json::Kind kind) {
    return static_cast<Tag>(kind);
}
constexpr json::Kind to_kind(Tag tag) {
    return static_cast<json::Kind>(tag);
}
static_assert(to_tag(json::Kind::Null) == Tag::Null && to_tag(json::Kind::False) == Tag::False &&
              to_tag(json::Kind::True) == Tag::True && to_tag(json::Kind::Decimal) == Tag::Decimal &&
              to_tag(json::Kind::Numeric) == Tag::Raw && to_tag(json::Kind::String) == Tag::String &&
              to_tag(json::Kind::Object) == Tag::Object && to_tag(json::Kind::Array) == Tag::Array);

// The least and greatest length of strings, in bytes, or of arrays.
struct LengthRange {
    uint32_t min = UINT32_MAX;
    uint32_t max = 0;

    void add(uint32_t length) {
        min = std::min(min, length);
        max = std::max(max, length);
    }
};

constexpr uint32_t max_documents = 1 << 20;
constexpr uint32_t max_block_values = 2048;
constexpr int max_node_depth = 64;
constexpr size_t max_nodes = 4096;

// The least and greatest string of a column are cut to this length.
constexpr size_t max_bound_bytes = 32;

// Decoders read whole words, so a block in memory is followed by this many bytes.
constexpr size_t block_padding = 16;

uint32_t checksum(std::string_view bytes);

[[noreturn]] void throw_corrupted(const char *problem);

inline void require_intact(bool condition, const char *problem) {
    if (!condition) [[unlikely]]
        throw_corrupted(problem);
}

void put_varint(Bytes &out, uint64_t value);
void put_signed_varint(Bytes &out, int64_t value);
void put_text(Bytes &out, std::string_view text);
void put_lengths(Bytes &out, LengthRange lengths);

// Reads stored bytes, checking bounds.
class Input {
public:
    explicit Input(std::string_view bytes) : rest_(bytes) {}

    std::string_view take(size_t size) {
        require_intact(size <= rest_.size(), "a field runs past its end");
        const std::string_view taken = rest_.substr(0, size);
        rest_.remove_prefix(size);
        return taken;
    }
    std::string_view take_rest() { return take(rest_.size()); }
    std::string_view text() { return take(varint()); }
    uint8_t byte() { return static_cast<uint8_t>(take(1).front()); }
    uint64_t varint();
    int64_t signed_varint();
    LengthRange lengths() { return {count(), count()}; }

    uint32_t count(uint64_t limit = INT32_MAX) {
        const uint64_t value = varint();
        require_intact(value <= limit, "a count is out of range");
        return static_cast<uint32_t>(value);
    }

private:
    std::string_view rest_;
};

} // namespace jsonlake::segment
