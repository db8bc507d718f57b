#include "segment/digit_codec.hpp"

#include "segment/integer_codec.hpp"

#include <array>

#include "no_postgres.hpp"

namespace jsonlake::segment {
namespace {

constexpr size_t max_length = 64;
constexpr std::string_view digit_names = "0123456789abcdef";
constexpr uint8_t no_digit = 0x80;

// Digits past 9 have a bit set besides their value.
constexpr uint8_t hex_only = 0x10;
constexpr auto digit_values = [] {
    std::array<uint8_t, 256> values{};
    values.fill(no_digit);
    for (uint8_t digit = 0; digit < 16; ++digit)
        values[static_cast<uint8_t>(digit_names[digit])] = digit > 9 ? digit | hex_only : digit;
    return values;
}();

// The places at which the strings differ, from the last to the first, in groups that fit a packed integer.
class Places {
public:
    explicit Places(uint64_t mask) {
        for (; mask != 0; mask ^= uint64_t{1} << places_[count_++])
            places_[count_] = static_cast<uint8_t>(std::bit_width(mask) - 1);
    }

    std::span<const uint8_t> all() const { return std::span(places_).first(count_); }

    template <class Visit>
    void for_each_group(unsigned radix, const Visit &visit) const {
        const size_t size = radix == 10 ? 16 : 14;
        for (size_t first = 0; first < count_; first += size)
            visit(all().subspan(first, std::min(size, count_ - first)));
    }

private:
    std::array<uint8_t, max_length> places_{};
    size_t count_ = 0;
};

uint64_t differing_places(std::string_view bytes, size_t length) {
    std::array<char, max_length> differences{};
    for (size_t start = length; start < bytes.size(); start += length)
        for (size_t place = 0; place < length; ++place)
            differences[place] = static_cast<char>(differences[place] | (bytes[start + place] ^ bytes[place]));
    uint64_t mask = 0;
    for (size_t place = 0; place < length; ++place)
        mask |= uint64_t{differences[place] != 0} << place;
    return mask;
}

template <unsigned Radix>
void write_digits(std::span<int64_t> numbers, std::span<const uint8_t> places, char *strings, size_t length) {
    for (const uint8_t place : places) {
        char *to = strings + place;
        for (int64_t &number : numbers) {
            *std::exchange(to, to + length) = digit_names[static_cast<uint64_t>(number) % Radix];
            number = static_cast<int64_t>(static_cast<uint64_t>(number) / Radix);
        }
    }
}

} // namespace

bool encode_digits(std::string_view bytes, size_t count, Bytes &out) {
    const size_t length = bytes.size() / count;
    if (length == 0 || length > max_length)
        return false;
    const uint64_t mask = differing_places(bytes, length);
    const Places places(mask);

    unsigned kinds = 0;
    for (const uint8_t place : places.all()) {
        for (size_t at = place; at < bytes.size(); at += length)
            kinds |= digit_values[static_cast<uint8_t>(bytes[at])];
        if ((kinds & no_digit) != 0)
            return false;
    }
    const unsigned radix = (kinds & hex_only) != 0 ? 16 : 10;
    out.push_back(static_cast<char>(radix));
    put_varint(out, mask);
    out.append(bytes.substr(0, length));

    places.for_each_group(radix, [&](std::span<const uint8_t> group) {
        std::array<int64_t, max_block_values> numbers;
        std::fill_n(numbers.begin(), count, 0);
        for (size_t i = group.size(); i-- > 0;)
            for (size_t row = 0, at = group[i]; row < count; ++row, at += length)
                numbers[row] = numbers[row] * radix + (digit_values[static_cast<uint8_t>(bytes[at])] & ~hex_only);
        encode_integers(std::span(numbers).first(count), out);
    });
    return true;
}

void decode_digits(Input &in, size_t count, std::span<char> bytes) {
    const size_t length = bytes.size() / count;
    const unsigned radix = in.byte();
    const uint64_t mask = in.varint();
    require_intact(length > 0 && length <= max_length && length * count == bytes.size() &&
                       std::bit_width(mask) <= length && (radix == 10 || radix == 16),
                   "digits do not fit their strings");

    in.take(length).copy(bytes.data(), length);
    for (size_t filled = length; filled < bytes.size(); filled *= 2)
        std::copy_n(bytes.data(), std::min(filled, bytes.size() - filled), bytes.data() + filled);

    Places(mask).for_each_group(radix, [&](std::span<const uint8_t> group) {
        std::array<int64_t, max_block_values> block;
        const auto numbers = std::span(block).first(count);
        decode_integers(in, numbers);
        (radix == 10 ? write_digits<10> : write_digits<16>)(numbers, group, bytes.data(), length);
    });
}

} // namespace jsonlake::segment
