#include "json/number.hpp"

#include "error.hpp"

#include <charconv>
#include <climits>
#include <span>
#include <string>
#include <vector>

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

// The layout of numeric on disk, which pg_upgrade keeps stable. Digits are in base 10,000.
constexpr int digit_width = 4;
constexpr int digit_base = 10000;
constexpr size_t varlena_header_bytes = 4;
constexpr uint16_t format_mask = 0xC000;
constexpr uint16_t long_negative = 0x4000;
constexpr uint16_t long_scale_mask = 0x3FFF;
constexpr uint16_t short_format = 0x8000;
constexpr uint16_t special_format = 0xC000;
constexpr uint16_t short_negative = 0x2000;
constexpr int short_scale_shift = 7;
constexpr int short_max_scale = 63;
constexpr uint16_t short_weight_mask = 0x7F;
constexpr int short_min_weight = -64;
constexpr int short_max_weight = 63;

struct NumericParts {
    bool negative;
    bool is_special; // NaN or an infinity
    int scale;
    int weight;
    const char *digits;
    const char *end;
};

[[gnu::always_inline]] inline NumericParts read_numeric(const char *numeric) {
    const bool packed = (*numeric & 1) != 0;
    const char *const end = numeric + (packed ? load<uint8_t>(numeric) >> 1 : load<uint32_t>(numeric) >> 2);
    const char *at = numeric + (packed ? 1 : varlena_header_bytes);
    const auto header = load<uint16_t>(at);
    at += sizeof header;
    if ((header & short_format) == 0)
        return {(header & long_negative) != 0, false, header & long_scale_mask, load<int16_t>(at),
                at + sizeof(int16_t),          end};
    const int weight = (header & short_max_weight) + ((header & -short_min_weight) != 0 ? short_min_weight : 0);
    return {(header & short_negative) != 0,
            (header & format_mask) == special_format,
            header >> short_scale_shift & short_max_scale,
            weight,
            at,
            end};
}

// `weight` is that of the first digit. Returns the size, which is at most 8 bytes more than the digits'.
size_t write_digits(std::span<const int16_t> digits, int weight, int scale, bool negative, char *to) {
    while (!digits.empty() && digits.back() == 0)
        digits = digits.first(digits.size() - 1);
    if (digits.empty()) {
        weight = 0;
        negative = false;
    }

    char *at = to + varlena_header_bytes;
    const auto put = [&at](int word) {
        store(at, static_cast<uint16_t>(word));
        at += sizeof(uint16_t);
    };
    if (scale <= short_max_scale && weight >= short_min_weight && weight <= short_max_weight) {
        put(short_format | (negative ? short_negative : 0) | scale << short_scale_shift | (weight & short_weight_mask));
    } else {
        put((negative ? long_negative : 0) | scale);
        put(weight);
    }
    for (const int16_t digit : digits)
        put(digit);

    const size_t size = at - to;
    store(to, static_cast<uint32_t>(size << 2));
    return size;
}

uint64_t magnitude(int64_t value) {
    return value < 0 ? 0 - static_cast<uint64_t>(value) : static_cast<uint64_t>(value);
}

template <class Unsigned>
size_t write_magnitude(Unsigned rest, int scale, bool negative, char *to) {
    std::array<int16_t, 12> digits; // NOLINT(cppcoreguidelines-pro-type-member-init): filled from the end
    size_t first = digits.size();
    const auto take = [&](unsigned divisor) {
        digits[--first] = static_cast<int16_t>(rest % divisor * (digit_base / divisor));
        rest /= divisor;
    };

    // Constant divisors compile to multiplications.
    switch (scale % digit_width) {
    case 1:
        take(10);
        break;
    case 2:
        take(100);
        break;
    case 3:
        take(1000);
        break;
    default:
        break;
    }
    while (rest != 0)
        take(digit_base);

    const int fraction_digits = (scale + digit_width - 1) / digit_width;
    const int weight = static_cast<int>(digits.size() - first) - fraction_digits - 1;
    return write_digits(std::span(digits).subspan(first), weight, scale, negative, to);
}

struct NumberText {
    bool negative = false;
    std::string_view whole;
    std::string_view fraction;
    int64_t exponent = 0; // saturated
};

std::optional<NumberText> split_number(std::string_view text) {
    const auto take = [&text](std::string_view any_of) {
        const bool found = !text.empty() && any_of.find(text.front()) != std::string_view::npos;
        text.remove_prefix(found);
        return found;
    };
    const auto take_digits = [&text] {
        const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
        text.remove_prefix(digits.size());
        return digits;
    };

    NumberText number;
    number.negative = take("-");
    number.whole = take_digits();
    if (number.whole.empty() || (number.whole.size() > 1 && number.whole.front() == '0'))
        return std::nullopt;
    if (take(".") && (number.fraction = take_digits()).empty())
        return std::nullopt;
    if (take("eE")) {
        const bool negative = !take("+") && take("-");
        const std::string_view digits = take_digits();
        if (digits.empty())
            return std::nullopt;
        for (const char digit : digits)
            number.exponent = std::min<int64_t>(number.exponent * 10 + (digit - '0'), INT_MAX);
        if (negative)
            number.exponent = -number.exponent;
    }
    return text.empty() ? std::optional(number) : std::nullopt;
}

} // namespace

bool parse_numeric(std::string_view text, Bytes &numeric) {
    const std::optional<NumberText> number = split_number(text);
    if (!number)
        return false;

    std::string decimals = std::string(number->whole).append(number->fraction);
    decimals.erase(0, decimals.find_first_not_of('0'));
    // The power of ten of the last digit and of the first.
    const int64_t last_power = number->exponent - std::ssize(number->fraction);
    const int64_t first_power = decimals.empty() ? 0 : last_power + std::ssize(decimals) - 1;
    const int64_t scale = std::max<int64_t>(-last_power, 0);
    const int64_t weight = first_power >> 2; // rounds down, as division would not
    if (std::abs(number->exponent) >= INT_MAX / 2 || scale > long_scale_mask || weight > INT16_MAX)
        throw Error(sqlstate::numeric_value_out_of_range, "number is out of range",
                    fmt::format("Type numeric cannot hold the number that starts {:.40}.", text));

    std::vector<int16_t> digits(decimals.size() / digit_width + 2);
    int64_t power = first_power;
    for (const char decimal : decimals) {
        int16_t &digit = digits[weight - (power >> 2)];
        digit = static_cast<int16_t>(digit + (decimal - '0') * powers_of_ten[power & 3]);
        --power;
    }
    const size_t start = numeric.size();
    char *to = numeric.extend(digits.size() * sizeof(int16_t) + 2 * varlena_header_bytes);
    numeric.resize(start +
                   write_digits(digits, static_cast<int>(weight), static_cast<int>(scale), number->negative, to));
    return true;
}

size_t write_numeric(Decimal number, char *to) {
    return write_magnitude(magnitude(number.units), number.scale, number.units < 0, to);
}

size_t write_wide_numeric(__int128 units, int scale, char *to) {
    const auto bits = static_cast<unsigned __int128>(units);
    return write_magnitude(units < 0 ? 0 - bits : bits, scale, units < 0, to);
}

size_t write_text(Decimal number, char *to) {
    std::array<char, 20> buffer{};
    const char *const digits = buffer.data();
    const ptrdiff_t count = std::to_chars(buffer.begin(), buffer.end(), magnitude(number.units)).ptr - digits;
    const ptrdiff_t whole = std::max<ptrdiff_t>(count - number.scale, 0);

    char *at = to;
    if (number.units < 0)
        *at++ = '-';
    at = whole > 0 ? std::copy_n(digits, whole, at) : std::fill_n(at, 1, '0');
    if (number.scale > 0) {
        *at++ = '.';
        at = std::fill_n(at, number.scale - (count - whole), '0');
        at = std::copy(digits + whole, digits + count, at);
    }
    return at - to;
}

void write_numeric_text(const char *numeric, Bytes &out) {
    const auto [negative, is_special, scale, weight, digits, end] = read_numeric(numeric);
    if (negative)
        out.push_back('-');
    const auto append_digit = [&out, first = digits, count = (end - digits) / 2](ptrdiff_t index, int width) {
        const int digit = index >= 0 && index < count ? load<int16_t>(first + index * 2) : 0;
        out.append(fmt::format("{:0{}}", digit, width));
    };
    append_digit(weight < 0 ? -1 : 0, 1);
    for (int index = 1; index <= weight; ++index)
        append_digit(index, digit_width);
    if (scale == 0)
        return;
    out.push_back('.');
    const size_t text_end = out.size() + scale;
    for (int index = weight + 1; out.size() < text_end; ++index)
        append_digit(index, digit_width);
    out.resize(text_end);
}

std::optional<Decimal> to_decimal(const char *numeric) {
    auto [negative, is_special, scale, weight, at, end] = read_numeric(numeric);
    constexpr ptrdiff_t max_digits = 6;
    const ptrdiff_t count = (end - at) / 2;
    if (is_special || scale > Decimal::max_scale || count > max_digits)
        return std::nullopt;
    if (count == 0)
        return Decimal{0, scale};

    __int128 units = 0;
    for (; at < end; at += sizeof(int16_t))
        units = units * digit_base + load<int16_t>(at);
    const ptrdiff_t shift = (weight + 1 - count) * digit_width + scale;
    if (shift > max_power_of_ten || shift <= -digit_width || (shift > 0 && units > INT64_MAX))
        return std::nullopt;
    if (shift >= 0)
        units *= powers_of_ten[shift];
    else if (units <= INT64_MAX)
        units = static_cast<int64_t>(units) / powers_of_ten[-shift];
    else
        units /= powers_of_ten[-shift];
    if (units > INT64_MAX)
        return std::nullopt;
    return Decimal{static_cast<int64_t>(negative ? -units : units), scale};
}

} // namespace jsonlake::json
