#include "segment/format.hpp"

#include "error.hpp"
#include "segment/hash.hpp"

#include <numeric>

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::segment {

size_t Encoded::size() const {
    return std::accumulate(parts.begin(), parts.end(), size_t{0},
                           [](size_t sum, const std::string &part) { return sum + part.size(); });
}

std::string encode_front(uint64_t source_bytes, bool compacted, std::string_view root) {
    Bytes directory;
    put_varint(directory, source_bytes);
    directory.push_back(compacted ? 1 : 0);
    directory.append(root);
    const Header header{magic, format_version, row_per_document_kind, static_cast<uint32_t>(directory.size()),
                        checksum(directory.view())};
    return std::string(reinterpret_cast<const char *>(&header), sizeof header).append(directory.view());
}

uint32_t checksum(std::string_view bytes) {
    return static_cast<uint32_t>(StringHash()(bytes));
}

void throw_corrupted(const char *problem) {
    throw Error(sqlstate::data_corrupted, fmt::format("segment is corrupted: {}", problem), {},
                "jsonlake.verify() lists what is damaged.");
}

void put_varint(Bytes &out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        out.push_back(static_cast<char>(value | 0x80));
    out.push_back(static_cast<char>(value));
}

void put_signed_varint(Bytes &out, int64_t value) {
    put_varint(out, static_cast<uint64_t>(value) << 1 ^ static_cast<uint64_t>(value >> 63));
}

void put_text(Bytes &out, std::string_view text) {
    put_varint(out, text.size());
    out.append(text);
}

void put_lengths(Bytes &out, LengthRange lengths) {
    put_varint(out, lengths.min);
    put_varint(out, lengths.max);
}

uint64_t Input::varint() {
    uint64_t value = 0;
    for (int shift = 0;; shift += 7) {
        require_intact(shift < 64, "an integer is too long");
        const uint8_t next = byte();
        value |= static_cast<uint64_t>(next & 0x7F) << shift;
        if (next < 0x80)
            return value;
    }
}

int64_t Input::signed_varint() {
    const uint64_t value = varint();
    return static_cast<int64_t>(value >> 1 ^ (0 - (value & 1)));
}

} // namespace jsonlake::segment
