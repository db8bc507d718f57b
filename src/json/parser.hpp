// JSON text to tape, accepting exactly what jsonb accepts.
#pragma once

#include "error.hpp"
#include "json/tape.hpp"

#include <memory>

namespace jsonlake::json {

// A tape of one-digit numbers is eight times their text, and would be filled only to find that no jsonb holds them.
constexpr uint32_t max_tokens = 32'000'000;

// Text handed to a Parser must be followed by this many readable bytes.
constexpr size_t parser_padding = 64;

struct ParseError : Error {
    ParseError(const Error &cause, uint64_t breaks) : Error(cause), line_breaks(breaks) {}

    uint64_t line_breaks; // in the text before the fault, give or take a token; 0 if it has no one place
};

// One for each thread.
class Parser {
public:
    Parser();
    ~Parser();

    // Appends the one value that `text` holds, inside `depth` open containers, or throws ParseError and leaves the tape
    // unusable until cleared. `text` has no space around it, and either its brackets balance or white space follows it.
    // The items last until the next call.
    void parse(std::string_view text, Tape &tape, int depth = 0);

private:
    class Walker;
    std::unique_ptr<Walker> walker_;
};

} // namespace jsonlake::json
