// The spellings that URLs, headers and listings use. None of this depends on the locale.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace jsonlake::objectstore {

std::string ascii_lower(std::string_view text);

// Whether `text` is not empty and has only ASCII letters, digits and characters of `punctuation`.
bool is_word(std::string_view text, std::string_view punctuation);

// Without the double quotes around it, if it has them.
std::string_view unquoted(std::string_view text);

// Empty unless all of `text` is a number.
std::optional<uint64_t> parse_unsigned(std::string_view text, int base = 10);

// Escapes all but letters, digits, "-_.~" and `keep`, in upper case, as request signing demands.
std::string percent_encode(std::string_view text, std::string_view keep = {});

// Leaves a percent sign alone unless two hex digits follow it.
std::string percent_decode(std::string_view text);

} // namespace jsonlake::objectstore
