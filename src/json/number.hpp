// Exact numbers: JSON text, scaled integers and the bytes of PostgreSQL's numeric. None passes through a double.
#pragma once

#include "json/bytes.hpp"

#include <array>
#include <limits>
#include <optional>
#include <string_view>

namespace jsonlake::json {

// units / 10^scale. As in numeric, the scale is kept for display: 1.50 is {150, 2}.
struct Decimal {
    static constexpr int max_scale = 63;

    int64_t units;
    int scale;

    bool operator==(const Decimal &) const = default;
};

constexpr int max_power_of_ten = 18;
constexpr auto powers_of_ten = [] {
    std::array<int64_t, max_power_of_ten + 1> powers{1};
    for (size_t i = 1; i < powers.size(); ++i)
        powers[i] = powers[i - 1] * 10;
    return powers;
}();

// What strtod or strtof makes of the number's text, where one division gives that: the quotient of two exact operands
// is correctly rounded.
template <class Float>
std::optional<Float> to_float(Decimal number) {
    constexpr int64_t exact_limit = int64_t{1} << std::numeric_limits<Float>::digits;
    constexpr int max_exact_power = sizeof(Float) < sizeof(double) ? 10 : max_power_of_ten;
    if (number.scale > max_exact_power || number.units > exact_limit || number.units < -exact_limit)
        return std::nullopt;
    return static_cast<Float>(number.units) / static_cast<Float>(powers_of_ten[number.scale]);
}

// For statistics only.
inline double approximate(Decimal number) {
    static constexpr auto steps = [] {
        std::array<double, Decimal::max_scale + 1> step{1};
        for (size_t scale = 1; scale < step.size(); ++scale)
            step[scale] = step[scale - 1] / 10;
        return step;
    }();
    return static_cast<double>(number.units) * steps[number.scale];
}

// Compares values, whatever their scales: negative, zero or positive.
inline int compare(Decimal a, Decimal b) {
    // Past 19 more digits, anything but zero outweighs every int64.
    const auto scaled = [](int64_t units, int digits) {
        if (digits > max_power_of_ten) [[unlikely]]
            return __int128{units} * powers_of_ten.back() * 10;
        return __int128{units} * powers_of_ten[digits];
    };
    const int scale = std::max(a.scale, b.scale);
    const __int128 difference = scaled(a.units, scale - a.scale) - scaled(b.units, scale - b.scale);
    return (difference > 0) - (difference < 0);
}

// Reads the usual kind of JSON number: no exponent, and at most 18 digits. Returns its end, or null for any other text.
// The text must be followed by a byte that is no digit.
inline const char *parse_plain_number(const char *text, Decimal &number) {
    const auto digit_at = [](const char *at) { return static_cast<unsigned>(*at - '0'); };
    const bool negative = *text == '-';
    const char *const first = text + negative;
    const char *at = first;
    uint64_t units = 0;

    for (; digit_at(at) < 10; ++at)
        units = units * 10 + digit_at(at);
    ptrdiff_t digits = at - first;
    if (digits == 0 || (digits > 1 && *first == '0'))
        return nullptr;

    number.scale = 0;
    if (*at == '.') {
        const char *const fraction = ++at;
        for (; digit_at(at) < 10; ++at)
            units = units * 10 + digit_at(at);
        if (at == fraction)
            return nullptr;
        number.scale = static_cast<int>(at - fraction);
        digits += number.scale;
    }
    if (digits > max_power_of_ten || (*at | 0x20) == 'e')
        return nullptr;
    number.units = static_cast<int64_t>(negative ? 0 - units : units);
    return at;
}

// Appends any JSON number to `numeric` as a varlena. Returns false for other text; throws beyond numeric's range.
bool parse_numeric(std::string_view text, Bytes &numeric);

// Enough for any Decimal as a numeric varlena, and as text.
constexpr size_t max_decimal_numeric_bytes = 20;
constexpr size_t max_decimal_text_bytes = Decimal::max_scale + 4;

// Writes a numeric varlena with a four-byte header, and returns its size.
size_t write_numeric(Decimal number, char *to);

// The same for wider units and any scale, as sums have them.
constexpr size_t max_wide_numeric_bytes = 32;
size_t write_wide_numeric(__int128 units, int scale, char *to);

// Writes what numeric_out would, with no terminator, and returns its length.
size_t write_text(Decimal number, char *to);

// Appends what numeric_out would make of a finite numeric varlena that is neither compressed nor external.
void write_numeric_text(const char *numeric, Bytes &out);

// The value of a numeric varlena that is neither compressed nor external, if a Decimal can hold it.
std::optional<Decimal> to_decimal(const char *numeric);

} // namespace jsonlake::json
