// Exports print doubles in their shortest form, so among amounts like 1234.56 stand some like 1234.5600000000002.
// Packed as they are, those would widen every value to 57 bits. Instead a block may name a split scale, and store each
// longer value as its rounding to that scale (123456) and the error of that rounding (2).
#include "segment/decimal_codec.hpp"

#include "segment/integer_codec.hpp"
#include "json/vectorize.hpp"

#include <array>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

using Block = std::array<int64_t, max_block_values>;
using json::Decimal;

constexpr int no_split = Decimal::max_scale;

// The scale below the widest gap among those in use, if that gap is wide.
int find_split(uint64_t scales_used) {
    constexpr int min_gap = 4;
    int split = no_split;
    int widest = min_gap - 1;
    const int highest = static_cast<int>(std::bit_width(scales_used)) - 1;
    for (int scale = std::countr_zero(scales_used); scale < highest;) {
        const int gap = std::countr_zero(scales_used >> (scale + 1)) + 1;
        if (gap > widest && highest - scale <= json::max_power_of_ten) {
            widest = gap;
            split = scale;
        }
        scale += gap;
    }
    return split;
}

int64_t divisor(int scale, int split) {
    return json::powers_of_ten[std::clamp(scale - split, 0, json::max_power_of_ten)];
}

// Returns false if the errors are so large that the longer values are no rounding noise.
bool encode_split(std::span<const int64_t> units, std::span<const uint8_t> scales, int split, Bytes &out) {
    constexpr int64_t max_error = 1000;
    Block rounded;
    Block errors;
    for (size_t i = 0; i < units.size(); ++i) {
        rounded[i] = units[i];
        errors[i] = 0;
        if (scales[i] <= split)
            continue;
        const int64_t step = divisor(scales[i], split);
        rounded[i] = (units[i] + (units[i] < 0 ? -step : step) / 2) / step;
        errors[i] = units[i] - rounded[i] * step;
        if (errors[i] > max_error || errors[i] < -max_error)
            return false;
    }
    out.push_back(static_cast<char>(split));
    encode_integers(std::span(rounded).first(units.size()), out);
    encode_integers(std::span(errors).first(units.size()), out);
    return true;
}

JSONLAKE_VECTORIZED uint64_t widen(std::span<const uint8_t> scales, int64_t *wide) {
    uint64_t used = 0;
    for (size_t i = 0; i < scales.size(); ++i) {
        wide[i] = scales[i];
        used |= uint64_t{1} << wide[i];
    }
    return used;
}

JSONLAKE_VECTORIZED uint64_t narrow(const int64_t *wide, std::span<uint8_t> scales) {
    uint64_t bits = 0;
    for (size_t i = 0; i < scales.size(); ++i) {
        bits |= wide[i];
        scales[i] = static_cast<uint8_t>(wide[i]);
    }
    return bits;
}

} // namespace

void encode_decimals(std::span<const int64_t> units, std::span<const uint8_t> scales, Bytes &out) {
    Block wide_scales;
    const int split = find_split(widen(scales, wide_scales.data()));
    encode_integers(std::span(wide_scales).first(scales.size()), out);
    if (split == no_split || !encode_split(units, scales, split, out)) {
        out.push_back(no_split);
        encode_integers(units, out);
    }
}

void decode_decimals(Input &in, std::span<int64_t> units, std::span<uint8_t> scales) {
    Block block;
    const auto wide = std::span(block).first(units.size());
    decode_integers(in, wide);
    require_intact(narrow(wide.data(), scales) <= Decimal::max_scale, "a scale is out of range");

    const int split = in.byte();
    decode_integers(in, units);
    if (split == no_split)
        return;

    std::array<int64_t, Decimal::max_scale + 1> divisors{};
    for (int scale = 0; scale <= Decimal::max_scale; ++scale)
        divisors[scale] = divisor(scale, split);
    decode_integers(in, wide);
    for (size_t i = 0; i < units.size(); ++i)
        units[i] = units[i] * divisors[scales[i]] + wide[i];
}

} // namespace jsonlake::segment
