#include "json_table/clause_reader.hpp"

#include <algorithm>

extern "C" {
#include "mb/pg_wchar.h"
#include "parser/scanner.h"
}

namespace jsonlake::json_table {
namespace {

// scanner.h fixes the codes of the lexer's tokens, but declares no names for them.
constexpr int end_code = 0;
constexpr int identifier_code = 258;
constexpr int string_code = 261;

// With this list every word is an identifier, whatever the server's version has reserved.
constexpr ScanKeywordList no_keywords{};

} // namespace

void ClauseReader::open(const char *text) {
    text_ = text;
    callback_ = {.previous = error_context_stack, .callback = add_position, .arg = this};
    error_context_stack = &callback_;

    core_yy_extra_type state;
    core_yyscan_t scanner = scanner_init(text, &state, &no_keywords, nullptr);
    StringInfoData tokens;
    initStringInfo(&tokens);
    Token token{};
    do {
        CHECK_FOR_INTERRUPTS();
        core_YYSTYPE value;
        token.code = core_yylex(&value, &token.location, scanner);
        token.value = token.code == identifier_code || token.code == string_code ? value.str : nullptr;
        appendBinaryStringInfo(&tokens, reinterpret_cast<const char *>(&token), sizeof token);
    } while (token.code != end_code);
    scanner_finish(scanner);
    tokens_ = reinterpret_cast<Token *>(tokens.data);
}

void ClauseReader::close() const {
    error_context_stack = callback_.previous;
}

void ClauseReader::add_position(void *reader) {
    const auto *self = static_cast<ClauseReader *>(reader);
    if (geterrcode() == ERRCODE_QUERY_CANCELED)
        return;
    internalerrposition(pg_mbstrlen_with_len(self->text_, self->blamed_) + std::max(geterrposition(), 1));
    internalerrquery(self->text_);
    errposition(0);
}

bool ClauseReader::matches(const Token &token, std::string_view spelling) const {
    switch (token.code) {
    case end_code:
        return spelling == end;
    case string_code:
        return spelling == any_string;
    case identifier_code:
        return spelling == any_name || (text_[token.location] != '"' && spelling == token.value);
    default:
        return spelling.size() == 1 && spelling.front() == token.code;
    }
}

bool ClauseReader::sees(std::initializer_list<std::string_view> spellings) const {
    const Token *token = &tokens_[next_];
    return std::ranges::all_of(spellings, [&](std::string_view spelling) { return matches(*token++, spelling); });
}

bool ClauseReader::accept(std::initializer_list<std::string_view> spellings) {
    if (!sees(spellings))
        return false;
    blame(location());
    next_ += spellings.size();
    return true;
}

char *ClauseReader::expect(std::string_view spelling) {
    if (!accept({spelling}))
        reject_next();
    return tokens_[next_ - 1].value;
}

const char *ClauseReader::written_name() const {
    if (!sees({any_name}))
        return nullptr;
    const char *name = tokens_[next_].value;
    return text_[location()] == '"' ? name : pnstrdup(text_ + location(), strlen(name));
}

void ClauseReader::reject_next() {
    blame(location());
    if (sees({end}))
        ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR), errmsg("syntax error at end of COLUMNS clause"));
    std::string_view token(text_ + location(), tokens_[next_ + 1].location - location());
    token = token.substr(0, token.find_last_not_of(" \t\r\n") + 1);
    ereport(ERROR, errcode(ERRCODE_SYNTAX_ERROR),
            errmsg("syntax error at or near \"%.*s\"", static_cast<int>(token.size()), token.data()));
    pg_unreachable();
}

char *ClauseReader::take_until(bool (*stops)(const ClauseReader &)) {
    const int start = location();
    for (int depth = 0; !sees({end}) && (depth > 0 || !(sees({","}) || sees({")"}) || stops(*this))); ++next_) {
        if (sees({"("}) || sees({"["}))
            ++depth;
        else if (sees({")"}) || sees({"]"}))
            --depth;
    }
    if (location() == start)
        reject_next();
    blame(start);
    return pnstrdup(text_ + start, location() - start);
}

} // namespace jsonlake::json_table
