#include "guide/names.hpp"

#include "pg/guard.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <fmt/format.h>

extern "C" {
#include "common/keywords.h"
#include "mb/pg_wchar.h"
}

namespace jsonlake::guide {
namespace {

constexpr size_t max_name_bytes = NAMEDATALEN - 1;

bool is_upper(char byte) {
    return byte >= 'A' && byte <= 'Z';
}

bool is_lower(char byte) {
    return byte >= 'a' && byte <= 'z';
}

bool is_digit(char byte) {
    return byte >= '0' && byte <= '9';
}

// Unquoted, such a name is an error or, as "user" is, silently something else.
bool is_reserved(const std::string &name) {
    const int keyword = ScanKeywordLookup(name.c_str(), &ScanKeywords);
    return keyword >= 0 && (ScanKeywordCategories[keyword] == RESERVED_KEYWORD ||
                            ScanKeywordCategories[keyword] == TYPE_FUNC_NAME_KEYWORD);
}

// A view may have such columns, but the table that materializes it may not.
bool is_system_column(std::string_view name) {
    constexpr std::array<std::string_view, 6> names{"ctid", "xmin", "cmin", "xmax", "cmax", "tableoid"};
    return std::ranges::find(names, name) != names.end();
}

std::string fitted(std::string stem, std::string_view ending) {
    const int room = static_cast<int>(max_name_bytes - ending.size());
    stem.resize(pg_mbcliplen(stem.data(), static_cast<int>(stem.size()), room));
    return stem.append(ending);
}

} // namespace

std::string word_for(std::string_view key) {
    std::string word;
    bool after_gap = false;
    for (size_t i = 0; i < key.size(); ++i) {
        const char byte = key[i];
        if (!is_upper(byte) && !is_lower(byte) && !is_digit(byte) && !IS_HIGHBIT_SET(byte)) {
            after_gap = true;
            continue;
        }
        // As in "userId" and "HTTPServer", but not in "URLs".
        const bool starts_word =
            is_upper(byte) && i > 0 &&
            (!is_upper(key[i - 1]) || (i + 2 < key.size() && is_lower(key[i + 1]) && is_lower(key[i + 2])));
        if ((std::exchange(after_gap, false) || starts_word) && !word.empty())
            word += '_';
        word += static_cast<char>(pg_ascii_tolower(byte));
    }
    return word.empty() ? "field" : word;
}

std::string identifier(const std::string &name) {
    return pg::call([&] { return quote_identifier(name.c_str()); });
}

std::string Names::take(std::string_view prefix, std::span<const std::string> words, std::string_view suffix) {
    size_t first = words.size();
    for (size_t bytes = prefix.size() + suffix.size(); first > 0; --first) {
        bytes += words[first - 1].size() + (bytes > suffix.size() ? 1 : 0);
        if (bytes > max_name_bytes && first < words.size())
            break;
    }
    const char *gap = !words.empty() && (!prefix.empty() || is_digit(words[first].front())) ? "_" : "";
    const std::string stem = fmt::format("{}{}{}", prefix, gap, fmt::join(words.subspan(first), "_"));

    std::string name = fitted(stem, suffix);
    if (prefix.empty() && (is_reserved(name) || is_system_column(name)))
        name += '_';
    if (reserve(name))
        return name;
    for (int &number = taken_.at(name); !reserve(name);)
        name = fitted(stem, fmt::format("{}_{}", suffix, ++number));
    return name;
}

} // namespace jsonlake::guide
