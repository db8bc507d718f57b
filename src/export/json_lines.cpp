#include "export/json_lines.hpp"

#include "error.hpp"
#include "json/jsonb_view.hpp"
#include "json/parser.hpp"
#include "json/splitter.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::exporting {
namespace {

using json::Bytes;
using json::JsonbView;
using json::Kind;

void write_escaped(std::string_view text, Bytes &out) {
    constexpr std::string_view characters = "\"\\\b\f\n\r\t";
    constexpr std::string_view letters = "\"\\bfnrt";
    for (const char c : text) {
        if (static_cast<uint8_t>(c) >= ' ' && c != '"' && c != '\\') {
            out.push_back(c);
        } else if (const size_t index = characters.find(c); index != std::string_view::npos) {
            out.push_back('\\');
            out.push_back(letters[index]);
        } else {
            out.append(fmt::format("\\u{:04x}", static_cast<int>(c)));
        }
    }
}

// Has a high bit set in the first byte that needs an escape, and in none before it.
uint64_t find_escape(uint64_t word) {
    constexpr uint64_t each = UINT64_MAX / 0xFF;
    return ((word - each * ' ') | ((word ^ each * '"') - each) | ((word ^ each * '\\') - each)) & ~word & each * 0x80;
}

// Copies whole words and looks afterwards, since few strings need an escape.
void write_string(std::string_view text, Bytes &out) {
    constexpr size_t word_bytes = DocumentBatch::padding;
    out.push_back('"');
    out.reserve(out.size() + text.size() + word_bytes);
    char *const copy = out.end();
    uint64_t escapes = 0;
    for (size_t done = 0; done < text.size(); done += word_bytes) {
        const auto word = json::load<uint64_t>(text.data() + done);
        json::store(copy + done, word);
        escapes |= find_escape(word) << 8 * (word_bytes - std::min(text.size() - done, word_bytes));
    }
    if (escapes == 0) [[likely]]
        out.resize(out.size() + text.size());
    else
        write_escaped(text, out);
    out.push_back('"');
}

void write_number(const char *numeric, Bytes &out) {
    const std::optional<json::Decimal> decimal = json::to_decimal(numeric);
    if (!decimal) [[unlikely]]
        return json::write_numeric_text(numeric, out);
    out.reserve(out.size() + json::max_decimal_text_bytes);
    out.resize(out.size() + json::write_text(*decimal, out.end()));
}

void write_container(const JsonbView &container, int depth, Bytes &out);

void write_value(const JsonbView &value, int depth, Bytes &out) {
    switch (value.kind()) {
    case Kind::Null:
        return out.append("null");
    case Kind::False:
        return out.append("false");
    case Kind::True:
        return out.append("true");
    case Kind::Decimal:
    case Kind::Numeric:
        return write_number(value.bytes().data(), out);
    case Kind::String:
        return write_string(value.bytes(), out);
    case Kind::Object:
    case Kind::Array:
        return write_container(value, depth + 1, out);
    }
}

void write_container(const JsonbView &container, int depth, Bytes &out) {
    if (depth > json::max_depth)
        throw Error(sqlstate::program_limit_exceeded, "a document is nested too deeply to be exported",
                    fmt::format("The limit is {} levels, as for loading.", json::max_depth));
    const bool is_object = container.kind() == Kind::Object;
    const auto write_element = [&](const JsonbView &element) {
        write_value(element, depth, out);
        out.push_back(',');
    };
    out.push_back(is_object ? '{' : '[');
    if (is_object) {
        container.for_each_member([&](std::string_view key, const JsonbView &member) {
            write_string(key, out);
            out.push_back(':');
            write_element(member);
        });
    } else {
        container.for_each_element(write_element);
    }
    if (container.size() > 0)
        out.resize(out.size() - 1);
    out.push_back(is_object ? '}' : ']');
}

// Values, keys and punctuation marks.
size_t count_tokens(const JsonbView &value) {
    if (!json::is_container(value.kind()))
        return 1;
    size_t tokens = value.size() == 0 ? 2 : 1;
    if (value.kind() == Kind::Object)
        value.for_each_member(
            [&](std::string_view /*key*/, const JsonbView &member) { tokens += count_tokens(member) + 3; });
    else
        value.for_each_element([&](const JsonbView &element) { tokens += count_tokens(element) + 1; });
    return tokens;
}

// An export may replace another, so it must not write what cannot be loaded.
void require_loadable(const JsonbView &document, size_t text_bytes) {
    if (text_bytes > json::max_document_bytes ||
        (text_bytes > json::max_tokens && count_tokens(document) > json::max_tokens))
        throw Error(sqlstate::program_limit_exceeded, "a document is too large to be exported",
                    fmt::format("The limit is {} MB, and {} values, keys and punctuation marks, as for loading.",
                                json::max_document_bytes >> 20, json::max_tokens),
                    "COPY and pg_dump have no such limit.");
}

} // namespace

Bytes DocumentBatch::to_lines() const {
    Bytes lines;
    lines.reserve(roots_.size());
    for (size_t start = 0; const size_t end : ends_) {
        const JsonbView document(roots_.view().substr(start, end - start));
        const size_t line_start = lines.size();
        write_value(document, 0, lines);
        require_loadable(document, lines.size() - line_start);
        lines.push_back('\n');
        start = end;
    }
    return lines;
}

} // namespace jsonlake::exporting
