// Writes JSON Lines as Python's json module spells them. No generated string needs escaping.
#pragma once

#include <array>
#include <charconv>
#include <string>
#include <string_view>

namespace generator {

class JsonWriter {
public:
    // The last document has no newline after it, so the newline comes before each of the others.
    void begin_document() { text_ += text_.empty() ? "{" : "\n{"; }

    void begin_element() {
        separate();
        text_ += '{';
    }

    void begin_object(std::string_view key) { literal(key, "{"); }
    void end_object() { text_ += '}'; }
    void begin_array(std::string_view key) { literal(key, "["); }
    void end_array() { text_ += ']'; }

    void literal(std::string_view key, std::string_view json) {
        separate();
        text_.append("\"").append(key).append("\": ").append(json);
    }

    void string(std::string_view key, std::string_view value) {
        literal(key, "\"");
        text_.append(value).append("\"");
    }

    void integer(std::string_view key, int value) { literal(key, std::to_string(value)); }

    // The shortest digits that read back as the same double, and always a fraction: 12.5, 40.0.
    void real(std::string_view key, double value) {
        std::array<char, 64> buffer{};
        char *end = std::to_chars(buffer.begin(), buffer.end(), value, std::chars_format::fixed).ptr;
        const std::string_view digits(buffer.begin(), end);
        literal(key, digits);
        if (digits.find('.') == std::string_view::npos)
            text_ += ".0";
    }

    const std::string &text() const { return text_; }

private:
    void separate() {
        if (text_.back() != '{' && text_.back() != '[')
            text_ += ", ";
    }

    std::string text_;
};

} // namespace generator
