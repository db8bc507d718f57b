// The tokens of a COLUMNS clause, and where in it an error lies.
#pragma once

#include "pg/postgres.hpp"

#include <initializer_list>
#include <string_view>

namespace jsonlake::json_table {

// Core's lexer does the splitting, so quoting, case folding and comments are those of SQL.
class ClauseReader {
public:
    // Until close(), every error is reported with a position in `text`.
    void open(const char *text);
    void close() const;

    // Tokens are spelt as in SQL, in lower case: a key word, which matches only unquoted, or one punctuation mark.
    // These three spellings stand for classes of tokens.
    static constexpr std::string_view any_name = "<name>";
    static constexpr std::string_view any_string = "<string>";
    static constexpr std::string_view end = "<end>";

    bool sees(std::initializer_list<std::string_view> spellings) const;
    bool accept(std::initializer_list<std::string_view> spellings);
    // Returns the value of a name or a string.
    char *expect(std::string_view spelling);
    [[noreturn]] void reject_next();

    // Takes at least one token, up to the end of the column or to where `stops` holds outside parentheses. Returns
    // their text, and blames it.
    char *take_until(bool (*stops)(const ClauseReader &));

    // The name that comes next, in the case in which it is written, or null.
    const char *written_name() const;

    // The byte offset of the next token.
    int location() const { return tokens_[next_].location; }

    // Sets the position of errors. The position that an error has of its own counts from there.
    void blame(int location) { blamed_ = location; }

private:
    struct Token {
        int code;
        int location;
        char *value;
    };

    bool matches(const Token &token, std::string_view spelling) const;
    static void add_position(void *reader);

    const char *text_ = nullptr;
    Token *tokens_ = nullptr; // the last is the end
    size_t next_ = 0;
    int blamed_ = 0;
    ErrorContextCallback callback_{};
};

} // namespace jsonlake::json_table
