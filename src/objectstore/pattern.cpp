#include "objectstore/pattern.hpp"

#include <algorithm>
#include <vector>

#include "no_postgres.hpp"

namespace jsonlake::objectstore {
namespace {

// For each length, whether the tokens so far match that much of the path.
using Lengths = std::vector<bool>;

bool continues_character(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

std::string_view token_at(std::string_view pattern, size_t position) {
    const std::string_view rest = pattern.substr(position);
    if (rest.starts_with("**/") && (position == 0 || pattern[position - 1] == '/'))
        return rest.substr(0, 3);
    return rest.substr(0, rest.starts_with("**") ? 2 : 1);
}

Lengths after_stars(std::string_view token, std::string_view path, Lengths matched) {
    bool started = false;
    for (size_t i = 0; i < path.size(); ++i) {
        const bool at_slash = path[i] == '/';
        started = (started || matched[i]) && !(at_slash && token == "*");
        if (started && (at_slash || token != "**/"))
            matched[i + 1] = true;
    }
    return matched;
}

Lengths after_character(char token, std::string_view path, const Lengths &matched) {
    Lengths next(matched.size());
    for (size_t i = 0; i < path.size(); ++i) {
        if (!matched[i])
            continue;
        if (token == '?' && path[i] != '/' && !continues_character(path[i])) {
            size_t end = i + 1;
            while (end < path.size() && continues_character(path[end]))
                ++end;
            next[end] = true;
        } else if (token == path[i]) {
            next[i + 1] = true;
        }
    }
    return next;
}

} // namespace

std::string_view Pattern::literal_prefix() const {
    return std::string_view(text_).substr(0, text_.find_first_of("*?"));
}

bool Pattern::reaches_subfolders() const {
    return has_unlimited_depth() || text_.find('/', literal_prefix().size()) != std::string::npos;
}

Pattern::Match Pattern::compare(std::string_view path) const {
    const size_t common = std::min(literal_prefix().size(), path.size());
    if (!text_.starts_with(path.substr(0, common)))
        return {};
    path.remove_prefix(common);

    Lengths matched(path.size() + 1);
    matched[0] = true;
    bool reached_end = path.empty();
    for (size_t position = common; position < text_.size();) {
        const std::string_view token = token_at(text_, position);
        matched =
            token[0] == '*' ? after_stars(token, path, std::move(matched)) : after_character(token[0], path, matched);
        reached_end = reached_end || matched.back();
        position += token.size();
    }
    return {.whole_pattern = matched.back(), .start_of_pattern = reached_end};
}

} // namespace jsonlake::objectstore
