#include "json/parser.hpp"

#include <fmt/core.h>
#include <simdjson.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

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

// Explains what other notations allow, and people therefore write.
std::string describe_invalid(std::string_view token) {
    if (static_cast<unsigned char>(token.front()) < ' ')
        return fmt::format("Character with value 0x{:02x} is out of place.", token.front());
    const auto starts_with_any = [&](std::initializer_list<std::string_view> starts) {
        return std::ranges::any_of(starts, [&](std::string_view start) { return token.starts_with(start); });
    };
    const char *const cause = starts_with_any({"//", "/*", "#"})        ? " JSON has no comments."
                              : starts_with_any({"'", "“", "„"})        ? " Strings need straight double quotes."
                              : starts_with_any({"NaN", "Inf", "-Inf"}) ? " JSON has no such number."
                              : starts_with_any({"```"})                ? " The file is Markdown, and not only JSON."
                                                                        : "";
    return fmt::format("Token \"{:.40}\" is invalid.{}", token, cause);
}

} // namespace

// simdjson finds the tokens, checks the characters and undoes escapes. Its parsers either round numbers or are a
// quarter slower than this walk over its index, and neither says what it expected.
class Parser::Walker {
public:
    void parse(std::string_view text, Tape &tape, int depth) {
        tape_ = &tape;
        text_ = text;
        fault_ = nullptr;
        try {
            add_root(depth);
        } catch (const Error &error) {
            throw ParseError(error, line_breaks_before_fault());
        }
    }

private:
    // The offset of a token in the text. After the last comes the text's size.
    using Position = const uint32_t *;

    void add_root(int depth) {
        switch (index(text_)) {
        case simdjson::SUCCESS:
            break;
        case simdjson::EMPTY:
            invalid("There is no value.");
        default:
            invalid("A string is not closed, or holds a control character that is not escaped.");
        }
        has_escapes_ = text_.find('\\') != std::string_view::npos;
        const Position first = indexer_->structural_indexes.get();
        if (indexer_->n_structural_indexes > max_tokens) {
            fault_ = first;
            throw Error(sqlstate::program_limit_exceeded, "document has too many values",
                        fmt::format("The limit is {} values, keys and punctuation marks together.", max_tokens));
        }
        const Position end = add_value(*tape_, text_.data(), first, depth);
        if (end != first + indexer_->n_structural_indexes)
            unexpected(end, "the end of the document");
    }

    simdjson::error_code index(std::string_view text) {
        if (!indexer_ || text.size() > indexer_->capacity()) {
            if (simdjson::get_active_implementation()->create_dom_parser_implementation(text.size(), 1, indexer_) !=
                    simdjson::SUCCESS ||
                unescaper_.allocate(parser_padding) != simdjson::SUCCESS) {
                indexer_.reset();
                throw std::bad_alloc();
            }
        }
        return indexer_->stage1(reinterpret_cast<const uint8_t *>(text.data()), text.size(),
                                simdjson::stage1_mode::regular);
    }

    // These return the position after the value. Members would be read again after each store to the tape.
    [[gnu::always_inline]] Position add_value(Tape &tape, const char *text, Position at, int depth) {
        switch (text[*at]) {
        case '{':
            return add_object(at, depth);
        case '[':
            return add_array(at, depth);
        case '"':
            add_string(tape, text, at);
            return at + 1;
        default:
            if (Decimal number{}; parse_plain_number(text + *at, number) == text + at[1]) [[likely]]
                tape.add(Item::of(number));
            else
                add_other_scalar(at);
            return at + 1;
        }
    }

    Position add_object(Position at, int depth) {
        Tape &tape = *tape_;
        const char *const text = text_.data();
        fault_ = at;
        const size_t start = tape.open(Kind::Object, depth);
        uint32_t members = 0;
        if (text[at[1]] == '}') {
            ++at;
        } else {
            do {
                if (text[at[1]] != '"') [[unlikely]]
                    unexpected(at + 1, "a key in double quotes");
                if (text[at[2]] != ':') [[unlikely]]
                    unexpected(at + 2, R"(":")");
                add_string(tape, text, at + 1);
                at = add_value(tape, text, at + 3, depth + 1);
                ++members;
            } while (text[*at] == ',');
        }
        if (text[*at] != '}') [[unlikely]]
            unexpected(at, R"("," or "}")");
        tape.close(start, members);
        return at + 1;
    }

    Position add_array(Position at, int depth) {
        Tape &tape = *tape_;
        const char *const text = text_.data();
        fault_ = at;
        const size_t start = tape.open(Kind::Array, depth);
        uint32_t elements = 0;
        if (text[at[1]] == ']') {
            ++at;
        } else {
            do {
                at = add_value(tape, text, at + 1, depth + 1);
                ++elements;
            } while (text[*at] == ',');
        }
        if (text[*at] != ']') [[unlikely]]
            unexpected(at, R"("," or "]")");
        tape.close(start, elements);
        return at + 1;
    }

    // The closing quote is the last one before the next token.
    [[gnu::always_inline]] void add_string(Tape &tape, const char *text, Position at) {
        const char *const start = text + *at + 1;
        const char *end = text + at[1];
        while (*--end != '"') {
        }
        const std::string_view raw(start, end - start);
        tape.add_string(has_escapes_ && raw.find('\\') != std::string_view::npos ? unescape(at, raw) : raw);
    }

    [[gnu::noinline]] std::string_view unescape(Position at, std::string_view raw) {
        fault_ = at;
        scratch_.resize(raw.size() + parser_padding);
        auto *to = reinterpret_cast<uint8_t *>(scratch_.data());
        std::string_view text;
        if (unescaper_.unescape(reinterpret_cast<const uint8_t *>(raw.data()), to).get(text) != simdjson::SUCCESS)
            invalid("A string holds an invalid escape or half of a surrogate pair.");
        if (text.find('\0') != std::string_view::npos)
            throw Error(sqlstate::untranslatable_character, "unsupported Unicode escape sequence",
                        "\\u0000 cannot be converted to text.");
        return tape_->keep(text);
    }

    [[gnu::noinline]] void add_other_scalar(Position at) {
        fault_ = at;
        const std::string_view token = token_at(at);
        if (token == "null")
            return tape_->add(Item::of(Kind::Null));
        if (token == "true" || token == "false")
            return tape_->add(Item::of(token == "true" ? Kind::True : Kind::False));
        if (token.empty() || is_punctuation(token))
            unexpected(at, "a value");
        if (Decimal number{}; parse_plain_number(token.data(), number) == token.data() + token.size())
            return tape_->add(Item::of(number));

        scratch_.clear();
        if (!parse_numeric(token, scratch_))
            invalid(describe_invalid(token));
        const std::optional<Decimal> decimal = to_decimal(scratch_.data());
        tape_->add(decimal ? Item::of(*decimal) : Item::of(Kind::Numeric, tape_->keep(scratch_.view())));
    }

    // Empty at the end.
    std::string_view token_at(Position at) const { return trim(text_.substr(*at, at[1] - *at)); }

    static bool is_punctuation(std::string_view token) {
        return std::string_view("{}[],:").find(token.front()) != std::string_view::npos;
    }

    [[noreturn, gnu::noinline]] void unexpected(Position at, std::string_view expected) {
        fault_ = at;
        const std::string_view token = token_at(at);
        if (token.empty())
            invalid(fmt::format("The document is cut short. Expected {} after: {}", expected, tail_of(text_)));
        const std::string_view before = trim(text_.substr(0, *at));
        if (is_punctuation(token) && (before.empty() || (token == "," && expected.starts_with("the end"))))
            invalid(fmt::format(
                R"(Found "{}" instead of a document. A comma belongs only between the elements of an array.)", token));
        const std::string shown = tail_of(text_.substr(0, *at + 1));
        if (before.ends_with(',') && (token == "}" || token == "]"))
            invalid(fmt::format("A comma must not come before a closing bracket: {}", shown));
        if (is_punctuation(token) || token.front() == '"')
            invalid(fmt::format("Expected {} at the end of: {}", expected, shown));
        invalid(fmt::format("{} Expected {} after: {}", describe_invalid(token), expected, tail_of(before)));
    }

    [[noreturn]] void invalid(std::string detail) const {
        if (!simdjson::validate_utf8(text_) || text_.find('\0') != std::string_view::npos)
            throw Error(
                sqlstate::character_not_in_repertoire, "text is not in UTF-8",
                "It may be in UTF-16 or in a Windows code page, or be no text at all, such as a tar or zip archive.",
                "Name its encoding in the argument encoding, such as 'UTF-16' or 'Windows-1252'.");
        throw Error(sqlstate::invalid_text_representation, "invalid JSON", std::move(detail));
    }

    uint64_t line_breaks_before_fault() {
        if (fault_ != nullptr)
            return std::ranges::count(text_.substr(0, *fault_), '\n');
        // Indexing tells no place. It checks only characters and strings, which never span lines.
        uint64_t line_breaks = 0;
        for (size_t start = 0; start < text_.size(); ++line_breaks) {
            const std::string_view line = text_.substr(start, text_.find('\n', start) - start);
            if (const auto error = index(line); error != simdjson::SUCCESS && error != simdjson::EMPTY)
                return line_breaks;
            start += line.size() + 1;
        }
        return 0;
    }

    std::unique_ptr<simdjson::internal::dom_parser_implementation> indexer_;
    simdjson::ondemand::parser unescaper_;
    Bytes scratch_;
    Tape *tape_ = nullptr;
    std::string_view text_;
    bool has_escapes_ = false;
    Position fault_ = nullptr; // where an error would be, once the text has been indexed
};

Parser::Parser() : walker_(std::make_unique<Walker>()) {}
Parser::~Parser() = default;

void Parser::parse(std::string_view text, Tape &tape, int depth) {
    walker_->parse(text, tape, depth);
}

} // namespace jsonlake::json
