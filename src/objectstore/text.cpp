#include "objectstore/text.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

bool is_word_character(char c, std::string_view punctuation) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           punctuation.find(c) != std::string_view::npos;
}

} // namespace

std::string ascii_lower(std::string_view text) {
    std::string lower(text);
    for (char &c : lower) {
        if (c >= 'A' && c <= 'Z')
            c = static_cast<char>(c - 'A' + 'a');
    }
    return lower;
}

bool is_word(std::string_view text, std::string_view punctuation) {
    return !text.empty() && std::ranges::all_of(text, [&](char c) { return is_word_character(c, punctuation); });
}

std::string_view unquoted(std::string_view text) {
    return text.size() >= 2 && text.starts_with('"') && text.ends_with('"') ? text.substr(1, text.size() - 2) : text;
}

std::optional<uint64_t> parse_unsigned(std::string_view text, int base) {
    uint64_t value = 0;
    const char *end = text.data() + text.size();
    const auto [stop, failure] = std::from_chars(text.data(), end, value, base);
    if (failure != std::errc() || stop != end)
        return std::nullopt;
    return value;
}

std::string percent_encode(std::string_view text, std::string_view keep) {
    std::string encoded;
    for (const char c : text) {
        if (is_word_character(c, "-_.~") || is_word_character(c, keep))
            encoded += c;
        else
            encoded += fmt::format("%{:02X}", static_cast<unsigned char>(c));
    }
    return encoded;
}

std::string percent_decode(std::string_view text) {
    std::string decoded;
    while (!text.empty()) {
        const auto byte = text[0] == '%' && text.size() >= 3 ? parse_unsigned(text.substr(1, 2), 16) : std::nullopt;
        decoded += byte ? static_cast<char>(*byte) : text[0];
        text.remove_prefix(byte ? 3 : 1);
    }
    return decoded;
}

} // namespace jsonlake::objectstore
