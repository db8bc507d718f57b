#include "json/parser.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

namespace ondemand = simdjson::ondemand;

static_assert(parser_padding >= simdjson::SIMDJSON_PADDING);

// A token runs up to the next one, so it may end in white space.
std::string_view trim(std::string_view token) {
    return token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
}

// The last few characters, on one line.
std::string tail_of(std::string_view text) {
    constexpr size_t max_bytes = 30;
    text = trim(text);
    std::string tail(text.substr(text.size() - std::min(text.size(), max_bytes)));
    const auto starts_character = [](char byte) { return (byte & 0xC0) != 0x80; };
    tail.erase(tail.begin(), std::ranges::find_if(tail, starts_character));
    std::ranges::replace_if(
        tail, [](unsigned char byte) { return byte < ' '; }, ' ');
    return tail;
}

} // namespace

// simdjson's On-Demand interface is the one that keeps the digits of numbers. It validates only what is visited, so
// this visits everything.
class Parser::Walker {
public:
    void parse(std::string_view text, Tape &tape, int depth) {
        tape_ = &tape;
        text_ = text;
        is_indexed_ = false;
        try {
            add_root(text, depth);
        } catch (const Error &error) {
            throw ParseError(error, line_breaks_before_fault());
        }
    }

private:
    void add_root(std::string_view text, int depth) {
        if (text.empty())
            invalid("There is no value.");
        refuse_stray_punctuation(text.front());
        has_escapes_ = text.find('\\') != std::string_view::npos;

        const bool is_scalar = text.front() != '{' && text.front() != '[';
        if (is_scalar) {
            // Inside an array, a scalar needs none of the special handling that it would at the root.
            wrapped_.assign(1, '[').append(text).append(1, ']').append(parser_padding, ' ');
            text = std::string_view(wrapped_).substr(0, text.size() + 2);
        }

        check(index(text).get(document_));
        is_indexed_ = !is_scalar;
        ondemand::value root;
        check(document_.get_value().get(root));
        if (!is_scalar)
            add_value(root, depth);
        else if (add_elements(root, -1) != 1)
            fail(simdjson::TAPE_ERROR);
        if (const char *rest = nullptr; document_.current_location().get(rest) != simdjson::OUT_OF_BOUNDS) {
            refuse_stray_punctuation(rest != nullptr && !is_scalar ? *rest : ' ');
            fail(simdjson::TAPE_ERROR);
        }
    }

    void refuse_stray_punctuation(char byte) const {
        if (byte == ',' || byte == ']') [[unlikely]]
            invalid(fmt::format(
                R"(Found "{}" instead of a document. A comma belongs only between the elements of an array.)", byte));
    }

    simdjson::simdjson_result<ondemand::document> index(std::string_view text) {
        return parser_.iterate(text.data(), text.size(), text.size() + parser_padding);
    }

    std::string_view text_read() {
        const char *next = nullptr;
        const bool is_inside = is_indexed_ && document_.current_location().get(next) == simdjson::SUCCESS;
        return is_inside ? text_.substr(0, next - text_.data() + 1) : text_;
    }

    uint64_t line_breaks_before_fault() {
        if (is_indexed_)
            return std::ranges::count(text_read(), '\n');
        // Indexing tells no place. It checks only characters and strings, which never span lines.
        uint64_t line_breaks = 0;
        for (size_t start = 0; start < text_.size(); ++line_breaks) {
            const std::string_view line = text_.substr(start, text_.find('\n', start) - start);
            if (const auto error = index(line).error(); error != simdjson::SUCCESS && error != simdjson::EMPTY)
                return line_breaks;
            start += line.size() + 1;
        }
        return 0;
    }

    void check(simdjson::error_code error) {
        if (error != simdjson::SUCCESS) [[unlikely]]
            fail(error);
    }

    [[noreturn, gnu::noinline]] void fail(simdjson::error_code error) {
        switch (error) {
        case simdjson::MEMALLOC:
            throw std::bad_alloc();
        case simdjson::UNCLOSED_STRING:
        case simdjson::UNESCAPED_CHARS:
            invalid("A string is not closed, or holds a control character that is not escaped.");
        case simdjson::STRING_ERROR:
            invalid("A string holds an invalid escape or half of a surrogate pair.");
        default:
            invalid(fmt::format("A bracket, comma, colon or value is missing or out of place near the end of: {}",
                                tail_of(text_read())));
        }
    }

    [[noreturn]] void invalid(std::string detail) const {
        if (!simdjson::validate_utf8(text_) || text_.find('\0') != std::string_view::npos)
            throw Error(sqlstate::character_not_in_repertoire, "text is not in UTF-8",
                        "It may be in UTF-16 or in a Windows code page, or not be text.",
                        "Name its encoding in the argument encoding, such as 'UTF-16' or 'Windows-1252'.");
        throw Error(sqlstate::invalid_text_representation, "invalid JSON", std::move(detail));
    }

    [[gnu::always_inline]] void add_value(ondemand::value &value, int depth) {
        const std::string_view token = value.raw_json_token();
        switch (*token.data()) {
        case '{':
            return add_object(value, depth);
        case '[':
            return add_array(value, depth);
        case '"': {
            ondemand::raw_json_string string;
            check(value.get_raw_json_string().get(string));
            return add_string(string.raw(), token.data() + token.size());
        }
        default: {
            Decimal number{};
            const char *const end = parse_plain_number(token.data(), number);
            if (end == token.data() + token.size()) [[likely]]
                return tape_->add(Item::of(number));
            return add_other_scalar(token);
        }
        }
    }

    void add_object(ondemand::value &value, int depth) {
        const size_t position = tape_->open(Kind::Object, depth);
        uint32_t members = 0;
        ondemand::object object;
        check(value.get_object().get(object));
        for (auto result : object) {
            check(result.error());
            ondemand::field &field = result.value_unsafe();
            add_string(field.key().raw(), field.value().raw_json_token().data());
            add_value(field.value(), depth + 1);
            ++members;
        }
        tape_->close(position, members);
    }

    void add_array(ondemand::value &value, int depth) {
        const size_t position = tape_->open(Kind::Array, depth);
        tape_->close(position, add_elements(value, depth));
    }

    uint32_t add_elements(ondemand::value &value, int depth) {
        uint32_t elements = 0;
        ondemand::array array;
        check(value.get_array().get(array));
        for (auto result : array) {
            check(result.error());
            add_value(result.value_unsafe(), depth + 1);
            ++elements;
        }
        return elements;
    }

    // The closing quote is the last one before `limit`.
    [[gnu::always_inline]] void add_string(const char *start, const char *limit) {
        while (*--limit != '"') {
        }
        const std::string_view raw(start, limit - start);
        tape_->add_string(has_escapes_ && raw.find('\\') != std::string_view::npos ? unescape(raw) : raw);
    }

    [[gnu::noinline]] std::string_view unescape(std::string_view raw) {
        scratch_.resize(raw.size() + parser_padding);
        auto *to = reinterpret_cast<uint8_t *>(scratch_.data());
        std::string_view text;
        check(parser_.unescape(reinterpret_cast<const uint8_t *>(raw.data()), to).get(text));
        if (text.find('\0') != std::string_view::npos)
            throw Error(sqlstate::untranslatable_character, "unsupported Unicode escape sequence",
                        "\\u0000 cannot be converted to text.");
        return tape_->keep(text);
    }

    [[gnu::noinline]] void add_other_scalar(std::string_view token) {
        if (token.empty() || std::string_view(",:]}").find(token.front()) != std::string_view::npos)
            fail(simdjson::TAPE_ERROR);
        token = trim(token);
        Decimal number{};
        if (parse_plain_number(token.data(), number) == token.data() + token.size())
            return tape_->add(Item::of(number));
        if (token == "null")
            return tape_->add(Item::of(Kind::Null));
        if (token == "true" || token == "false")
            return tape_->add(Item::of(token == "true" ? Kind::True : Kind::False));

        scratch_.clear();
        if (!parse_numeric(token, scratch_))
            invalid(fmt::format("Token \"{:.40}\" is invalid.", token));
        const std::optional<Decimal> decimal = to_decimal(scratch_.data());
        tape_->add(decimal ? Item::of(*decimal) : Item::of(Kind::Numeric, tape_->keep(scratch_.view())));
    }

    ondemand::parser parser_;
    ondemand::document document_;
    bool is_indexed_ = false; // whether document_ is a position in text_
    std::string wrapped_;
    Bytes scratch_;
    Tape *tape_ = nullptr;
    std::string_view text_;
    bool has_escapes_ = false;
};

Parser::Parser() : walker_(std::make_unique<Walker>()) {}
Parser::~Parser() = default;

void Parser::parse(std::string_view text, Tape &tape, int depth) {
    walker_->parse(text, tape, depth);
}

} // namespace jsonlake::json
