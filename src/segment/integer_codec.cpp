#include "segment/integer_codec.hpp"

#include "json/vectorize.hpp"

#include <array>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

// Stored numbers. An encoding holds only blocks of a lower number, which bounds recursion.
enum class Encoding : uint8_t {
    Packed = 0, // the minimum, and each value's distance from it in as few bits as needed: none for a constant
    Runs = 1,   // a block of values and a block of run lengths
    Delta = 2,  // the first value and a block of differences
};

using Block = std::array<int64_t, max_block_values>;

// A value must fit in a word that is read from the byte where it starts.
constexpr unsigned max_packed_width = 56;

unsigned width_between(int64_t low, int64_t high) {
    const auto width = static_cast<unsigned>(std::bit_width(static_cast<uint64_t>(high) - static_cast<uint64_t>(low)));
    return width > max_packed_width ? 64 : width;
}

size_t packed_bytes(size_t count, unsigned width) {
    return (count * width + 7) / 8;
}

struct Survey {
    int64_t min;
    int64_t max;
    size_t runs;
};

JSONLAKE_VECTORIZED Survey survey(std::span<const int64_t> values) {
    int64_t min = values[0];
    int64_t max = values[0];
    size_t runs = 1;
    for (size_t i = 1; i < values.size(); ++i) {
        min = values[i] < min ? values[i] : min;
        max = values[i] > max ? values[i] : max;
        runs += values[i] != values[i - 1];
    }
    return {min, max, runs};
}

JSONLAKE_VECTORIZED void subtract_neighbours(std::span<const int64_t> values, int64_t *differences) {
    for (size_t i = 1; i < values.size(); ++i)
        differences[i - 1] = values[i] - values[i - 1];
}

struct Choice {
    Encoding encoding;
    size_t bits;
};

// Runs and differences are slower to decode, so they must save a part of the size to be chosen.
bool clearly_smaller(size_t bits, size_t than_bits) {
    constexpr size_t header_bits = 64;
    return bits + header_bits < than_bits - than_bits / 4;
}

Choice choose_flat(const Survey &seen, size_t count) {
    const size_t width = width_between(seen.min, seen.max);
    const size_t length_width = std::bit_width(count / seen.runs) + 3;
    const size_t runs_bits = seen.runs * (width + length_width);
    return clearly_smaller(runs_bits, count * width) ? Choice{Encoding::Runs, runs_bits}
                                                     : Choice{Encoding::Packed, count * width};
}

// Eight values fill whole bytes, so with the width fixed every shift in the loop's body is a constant.
constexpr size_t group_values = 8;

template <unsigned Width>
void pack_groups(const int64_t *values, size_t groups, int64_t min, char *to) {
    for (; groups > 0; --groups, values += group_values, to += Width) {
        std::array<uint64_t, Width / 8 + 2> words{};
#pragma GCC unroll 8
        for (unsigned i = 0; i < group_values; ++i) {
            const uint64_t distance = values[i] - min;
            const unsigned bit = i * Width;
            words[bit / 64] |= distance << bit % 64;
            if (bit % 64 + Width > 64)
                words[bit / 64 + 1] |= distance >> (64 - bit % 64) % 64;
        }
        std::memcpy(to, words.data(), (Width + 7) / 8 * 8);
    }
}

[[gnu::always_inline]] inline int64_t unpack_one(const char *from, size_t index, unsigned width) {
    const uint64_t mask = width == 64 ? ~uint64_t{0} : (uint64_t{1} << width) - 1;
    return static_cast<int64_t>(json::load<uint64_t>(from + index * width / 8) >> index * width % 8 & mask);
}

template <unsigned Width>
void unpack_groups(const char *from, size_t groups, int64_t min, int64_t *values) {
    for (; groups > 0; --groups, values += group_values, from += Width) {
#pragma GCC unroll 8
        for (unsigned i = 0; i < group_values; ++i)
            values[i] = min + unpack_one(from, i, Width);
    }
}

struct Kernels {
    void (*pack)(const int64_t *, size_t, int64_t, char *);
    void (*unpack)(const char *, size_t, int64_t, int64_t *);
};

constexpr unsigned stored_width(unsigned width) {
    return width > max_packed_width ? 64 : std::max(width, 1U);
}

template <unsigned... Widths>
constexpr auto make_kernels(std::integer_sequence<unsigned, Widths...> /*widths*/) {
    return std::array{Kernels{pack_groups<stored_width(Widths)>, unpack_groups<stored_width(Widths)>}...};
}
constexpr auto kernels = make_kernels(std::make_integer_sequence<unsigned, 65>());

void encode_packed(std::span<const int64_t> values, const Survey &seen, Bytes &out) {
    const unsigned width = width_between(seen.min, seen.max);
    out.push_back(static_cast<char>(Encoding::Packed));
    out.push_back(static_cast<char>(width));
    put_signed_varint(out, seen.min);
    if (width == 0)
        return;

    const size_t start = out.size();
    const size_t groups = values.size() / group_values;
    char *const to = out.extend((groups + 1) * width + sizeof(uint64_t));
    kernels[width].pack(values.data(), groups, seen.min, to);

    std::array<int64_t, group_values> last_group{};
    last_group.fill(seen.min);
    std::ranges::copy(values.subspan(groups * group_values), last_group.begin());
    kernels[width].pack(last_group.data(), 1, seen.min, to + groups * width);
    out.resize(start + packed_bytes(values.size(), width));
}

void decode_packed(Input &in, std::span<int64_t> values) {
    const unsigned width = in.byte();
    require_intact(width <= max_packed_width || width == 64, "a bit width is out of range");
    const int64_t min = in.signed_varint();
    if (width == 0)
        return std::fill(values.begin(), values.end(), min);

    const char *const from = in.take(packed_bytes(values.size(), width)).data();
    const size_t groups = values.size() / group_values;
    kernels[width].unpack(from, groups, min, values.data());
    for (size_t i = groups * group_values; i < values.size(); ++i)
        values[i] = min + unpack_one(from, i, width);
}

void encode_runs(std::span<const int64_t> values, Bytes &out) {
    Block heads;
    Block lengths;
    size_t runs = 0;
    for (size_t start = 0, end = 0; start < values.size(); start = end, ++runs) {
        while (end < values.size() && values[end] == values[start])
            ++end;
        heads[runs] = values[start];
        lengths[runs] = static_cast<int64_t>(end - start);
    }
    out.push_back(static_cast<char>(Encoding::Runs));
    put_varint(out, runs);
    for (const std::span<const int64_t> part : {std::span(heads).first(runs), std::span(lengths).first(runs)})
        encode_packed(part, survey(part), out);
}

void encode_flat(std::span<const int64_t> values, const Survey &seen, Encoding encoding, Bytes &out) {
    if (encoding == Encoding::Runs)
        encode_runs(values, out);
    else
        encode_packed(values, seen, out);
}

void decode_below(unsigned limit, Input &in, std::span<int64_t> values);

void decode_runs(Input &in, std::span<int64_t> values) {
    Block heads;
    Block lengths;
    const size_t runs = in.count(values.size());
    decode_below(static_cast<unsigned>(Encoding::Runs), in, std::span(heads).first(runs));
    decode_below(static_cast<unsigned>(Encoding::Runs), in, std::span(lengths).first(runs));
    for (size_t run = 0; run < runs; ++run) {
        require_intact(static_cast<uint64_t>(lengths[run]) <= values.size(), "a run is too long");
        // Short runs are written too long, which the next ones mend, so that no branch depends on their length.
        constexpr size_t short_run = 16;
        if (static_cast<size_t>(lengths[run]) <= short_run && values.size() >= short_run)
            std::fill_n(values.begin(), short_run, heads[run]);
        else
            std::fill_n(values.begin(), lengths[run], heads[run]);
        values = values.subspan(lengths[run]);
    }
    require_intact(values.empty(), "runs are too short");
}

void decode_delta(Input &in, std::span<int64_t> values) {
    int64_t value = values[0] = in.signed_varint();
    decode_below(static_cast<unsigned>(Encoding::Delta), in, values.subspan(1));
    for (int64_t &difference : values.subspan(1))
        difference = value += difference;
}

void decode_below(unsigned limit, Input &in, std::span<int64_t> values) {
    const unsigned encoding = in.byte();
    require_intact(encoding < limit && !values.empty(), "an integer encoding is unknown");
    switch (static_cast<Encoding>(encoding)) {
    case Encoding::Packed:
        return decode_packed(in, values);
    case Encoding::Runs:
        return decode_runs(in, values);
    case Encoding::Delta:
        return decode_delta(in, values);
    }
}

} // namespace

void encode_integers(std::span<const int64_t> values, Bytes &out) {
    const Survey seen = survey(values);
    const Choice flat = choose_flat(seen, values.size());
    if (flat.bits > values.size()) {
        Block block;
        subtract_neighbours(values, block.data());
        const auto differences = std::span(block).first(values.size() - 1);
        const Survey seen_differences = survey(differences);
        const Choice delta = choose_flat(seen_differences, differences.size());
        if (clearly_smaller(delta.bits, flat.bits)) {
            out.push_back(static_cast<char>(Encoding::Delta));
            put_signed_varint(out, values[0]);
            return encode_flat(differences, seen_differences, delta.encoding, out);
        }
    }
    encode_flat(values, seen, flat.encoding, out);
}

void decode_integers(Input &in, std::span<int64_t> values) {
    decode_below(static_cast<unsigned>(Encoding::Delta) + 1, in, values);
}

} // namespace jsonlake::segment
