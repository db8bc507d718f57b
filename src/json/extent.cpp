#include "json/extent.hpp"

#include <algorithm>
#include <array>
#include <charconv>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

constexpr size_t npos = std::string_view::npos;

class ByteSet {
public:
    constexpr explicit ByteSet(std::string_view bytes) {
        for (const char byte : bytes)
            members_[static_cast<unsigned char>(byte)] = true;
    }
    bool has(char byte) const { return members_[static_cast<unsigned char>(byte)]; }

    // The first position from `at` that is in the set, or the text's size.
    size_t find(std::string_view text, size_t at) const {
        while (at < text.size() && !has(text[at]))
            ++at;
        return std::min(at, text.size());
    }

private:
    std::array<bool, 256> members_{};
};

constexpr ByteSet string_stops("\"\\\n");
constexpr ByteSet container_stops("\"{}[]\n");
constexpr ByteSet scalar_stops("\"{}[],: \t\r\n");
constexpr ByteSet continuations(",:]}");

std::string_view trim_end(std::string_view text) {
    while (!text.empty() && is_white_space(text.back()))
        text.remove_suffix(1);
    return text;
}

Extent extent_of(std::string_view text) {
    text = trim_end(text);
    return {text.size(), static_cast<uint64_t>(std::count(text.begin(), text.end(), '\n'))};
}

bool is_indented(const Window &window, size_t first_in_line) {
    return first_in_line - window.text.rfind('\n', first_in_line) - 1 > window.indent;
}

// Whether a line is laid out as a part of the value above it.
bool continues_value(const Window &window, size_t first_in_line) {
    const char first = window.text[first_in_line];
    return is_indented(window, first_in_line) || continuations.has(first) || (first == '"' && window.text[0] == '{');
}

struct End {
    size_t position; // npos if the text ends first
    bool is_closed;
};

// `at` is the opening quote. No string spans lines, so one that is not closed stops at the line break.
size_t closing_quote(std::string_view text, size_t at) {
    for (at = string_stops.find(text, at + 1); at < text.size() && text[at] == '\\';)
        at = string_stops.find(text, at + (text.substr(at).starts_with("\\\n") ? 1 : 2));
    return at;
}

End end_of_value(const Window &window, bool trusts_lines) {
    const std::string_view text = window.text;
    if (text.front() != '"' && text.front() != '{' && text.front() != '[') {
        const size_t end = scalar_stops.find(text, 1);
        return end < text.size() || window.at_end ? End{end, true} : End{npos, false};
    }
    int64_t depth = 0;
    for (size_t at = 0; at < text.size(); at = container_stops.find(text, at + 1)) {
        if (text[at] == '"') {
            if ((at = closing_quote(text, at)) == text.size())
                break;
            if (text[at] == '\n')
                return {at, false};
        } else if (text[at] == '\n') {
            const size_t next = skip_white_space(text, at);
            if (trusts_lines && next < text.size() && !continues_value(window, next))
                return {at, false};
            at = next - 1;
        } else {
            depth += text[at] == '{' || text[at] == '[' ? 1 : -1;
        }
        if (depth <= 0)
            return {at + 1, true};
    }
    return {npos, false};
}

bool is_prose(std::string_view value) {
    if (value.front() == '"' || value.front() == '{' || value.front() == '[')
        return false;
    double number = 0;
    return value != "null" && value != "true" && value != "false" &&
           std::from_chars(value.data(), value.data() + value.size(), number).ptr != value.data() + value.size();
}

// The line that holds `from`, and those that continue it.
std::optional<Extent> damaged_lines(const Window &window, size_t from, bool is_closed) {
    const std::string_view text = window.text;
    bool follows_element = false;
    for (size_t line_end = text.find('\n', from); line_end != npos;) {
        const size_t next = skip_white_space(text, line_end);
        const size_t next_end = text.find('\n', next);
        if (next == text.size() || (next_end == npos && !window.at_end))
            break;
        // Some writers do not indent the elements of an array.
        const std::string_view line = trim_end(text.substr(next, next_end - next));
        const bool is_element =
            !is_closed && !is_indented(window, next) && line.ends_with(line.front() == '{' ? "}," : ",");
        if (!is_element && !follows_element && !continues_value(window, next))
            return extent_of(text.substr(0, line_end));
        follows_element = is_element;
        line_end = next_end;
    }
    return window.at_end ? std::optional(extent_of(text)) : std::nullopt;
}

} // namespace

size_t skip_white_space(std::string_view text, size_t at) {
    while (at < text.size() && is_white_space(text[at]))
        ++at;
    return at;
}

std::optional<Extent> up_to_line_boundary(const Window &window) {
    const std::string_view text = window.text;
    uint64_t line_breaks = 0;
    for (size_t at = 0; at < text.size();) {
        const size_t line_end = std::min(text.find('\n', at), text.size());
        const Extent extent{trim_end(text.substr(0, line_end)).size(), line_breaks};
        for (at = line_end; at < text.size() && is_white_space(text[at]); ++at)
            line_breaks += text[at] == '\n';
        if (text[extent.size - 1] == '}' &&
            (at < text.size() ? text[at] == '{' && !is_indented(window, at) : window.at_end))
            return extent;
    }
    return std::nullopt;
}

std::optional<Extent> one_value(const Window &window) {
    const size_t end = end_of_value(window, false).position;
    return end != npos || window.at_end ? std::optional(extent_of(window.text.substr(0, end))) : std::nullopt;
}

std::optional<Extent> RecordFinder::one_record(const Window &window) {
    const std::string_view text = window.text;
    const auto [end, is_closed] = end_of_value(window, trusts_lines_);
    if (end == npos && !window.at_end)
        return std::nullopt;
    trusts_lines_ |= !is_closed;
    if (!is_closed)
        return damaged_lines(window, 0, false);

    const size_t next = text.find_first_not_of(" \t\r", end);
    if (next == npos && !window.at_end)
        return std::nullopt;
    if (is_prose(text.substr(0, end)) || (next != npos && continuations.has(text[next])))
        return damaged_lines(window, end, true);
    return extent_of(text.substr(0, end));
}

} // namespace jsonlake::json
