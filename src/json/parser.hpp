// JSON text to tape, accepting exactly what jsonb accepts.
#pragma once

#include "json/tape.hpp"

#include <memory>

namespace jsonlake::json {

// Text handed to a Parser must be followed by this many readable bytes.
constexpr size_t parser_padding = 64;

// One for each thread.
class Parser {
public:
    Parser();
    ~Parser();

    // Appends the one value that `text` holds, or throws and leaves the tape unusable until cleared. `text` has no
    // space around it, and either its brackets balance or white space follows it. The items last until the next call.
    void parse(std::string_view text, Tape &tape);

private:
    class Walker;
    std::unique_ptr<Walker> walker_;
};

} // namespace jsonlake::json
