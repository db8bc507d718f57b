#include "json/splitter.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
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

constexpr ByteSet white_space(" \t\r\n");
constexpr ByteSet string_stops("\"\\\n");
constexpr ByteSet container_stops("\"{}[]");
constexpr ByteSet scalar_stops("\"{}[], \t\r\n");

struct Extent {
    size_t size;
    uint64_t line_breaks;
};

std::string_view trim_end(std::string_view text) {
    while (!text.empty() && white_space.has(text.back()))
        text.remove_suffix(1);
    return text;
}

std::optional<Extent> up_to_line_boundary(std::string_view text, bool at_end) {
    uint64_t line_breaks = 0;
    for (size_t at = 0; at < text.size();) {
        const size_t line_end = std::min(text.find('\n', at), text.size());
        const Extent extent{trim_end(text.substr(0, line_end)).size(), line_breaks};
        for (at = line_end; at < text.size() && white_space.has(text[at]); ++at)
            line_breaks += text[at] == '\n';
        if (text[extent.size - 1] == '}' && (at < text.size() ? text[at] == '{' : at_end))
            return extent;
    }
    return std::nullopt;
}

// The position after the value that starts `text`, or npos if the text ends first.
size_t end_of_value(std::string_view text) {
    if (!container_stops.has(text.front())) {
        const size_t end = scalar_stops.find(text, 1);
        return end < text.size() ? end : npos;
    }
    int64_t depth = 0;
    for (size_t at = 0; at < text.size(); at = container_stops.find(text, at + 1)) {
        if (text[at] == '"') {
            for (at = string_stops.find(text, at + 1); at < text.size() && text[at] == '\\';)
                at = string_stops.find(text, at + 2);
            if (at == text.size())
                break;
            if (text[at] == '\n') // no string spans lines, so the damage ends here
                return at;
        } else {
            depth += text[at] == '{' || text[at] == '[' ? 1 : -1;
        }
        if (depth <= 0)
            return at + 1;
    }
    return npos;
}

std::optional<Extent> one_value(std::string_view text, bool at_end) {
    const size_t end = end_of_value(text);
    if (end == npos && !at_end)
        return std::nullopt;
    const std::string_view value = trim_end(text.substr(0, end));
    return Extent{value.size(), static_cast<uint64_t>(std::count(value.begin(), value.end(), '\n'))};
}

} // namespace

bool Splitter::take_punctuation(char byte) {
    if (byte == '[' && state_ == State::Top && options_.unpack_arrays)
        state_ = State::ArrayStart;
    else if (byte == ']' && (state_ == State::ArrayStart || state_ == State::AfterElement))
        state_ = State::Top;
    else if (byte == ',' && state_ == State::AfterElement)
        state_ = State::AfterComma;
    else
        return white_space.has(byte);
    return true;
}

size_t Splitter::split(std::string_view text, bool at_end, std::vector<Piece> &pieces) {
    bool by_lines = !options_.exact;
    std::string_view rest = text;

    while (!rest.empty()) {
        if (take_punctuation(rest.front())) {
            line_ += rest.front() == '\n';
            rest.remove_prefix(1);
            continue;
        }
        if (state_ == State::Top && rest.starts_with(byte_order_mark)) {
            rest.remove_prefix(byte_order_mark.size());
            continue;
        }

        std::optional<Extent> extent;
        if (state_ == State::AfterElement) {
            extent = Extent{0, 0};
        } else if (by_lines && state_ == State::Top && rest.front() == '{') {
            extent = up_to_line_boundary(rest, at_end);
            by_lines = extent.has_value(); // a search that failed would fail again for each later document
        }
        if (!extent && !(extent = one_value(rest, at_end)))
            break;

        pieces.push_back({rest.substr(0, extent->size), line_});
        rest.remove_prefix(extent->size);
        line_ += extent->line_breaks;
        if (state_ != State::Top)
            state_ = state_ == State::AfterElement ? State::AfterComma : State::AfterElement;
    }

    if (at_end && state_ != State::Top) {
        pieces.push_back({rest, line_});
        state_ = State::Top;
    }
    return text.size() - rest.size();
}

} // namespace jsonlake::json
