// The hash of strings, with the map and the Bloom filter that use it.
#pragma once

#include "json/bytes.hpp"

#include <tsl/robin_map.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

namespace jsonlake::segment {

struct StringHash {
    uint64_t operator()(std::string_view text) const { return XXH3_64bits(text.data(), text.size()); }
};

struct StringEqual {
    bool operator()(std::string_view a, std::string_view b) const { return json::same_text(a, b); }
};

template <class Value>
using StringMap = tsl::robin_map<std::string_view, Value, StringHash, StringEqual>;

// A value sets four bits in one word, so that a probe reads one block. About 1% of probes pass falsely.
namespace bloom {

constexpr size_t values_per_word = 5;

inline uint32_t word_of(uint64_t hash, size_t words) {
    return static_cast<uint32_t>((hash >> 32) * words >> 32);
}

inline int64_t bits_of(uint64_t hash) {
    uint64_t bits = 0;
    for (int shift = 0; shift < 24; shift += 6)
        bits |= uint64_t{1} << (hash >> shift & 63);
    return static_cast<int64_t>(bits);
}

} // namespace bloom
} // namespace jsonlake::segment
