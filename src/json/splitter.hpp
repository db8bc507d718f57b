// Finds where documents start and end in a file, without parsing them.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace jsonlake::json {

struct Piece {
    std::string_view text;
    uint64_t line;
};

// Takes JSON Lines, concatenated or pretty-printed values, and arrays of them. It never fails: text that is no JSON
// comes out in a piece too, and a missing comma or bracket as an empty one, so that the parser says what is wrong.
class Splitter {
public:
    struct Options {
        // Yield the elements of a top-level array instead of the array.
        bool unpack_arrays = true;
        // Yield one value a piece. Otherwise a piece that starts with "{" runs up to the next "}", line break, "{",
        // which in valid JSON occurs only between documents and is far cheaper to find.
        bool exact = false;
    };

    explicit Splitter(Options options, uint64_t first_line = 1) : options_(options), line_(first_line) {}

    // Appends the whole pieces in `text` and returns the bytes used. The next call starts with the rest.
    size_t split(std::string_view text, bool at_end, std::vector<Piece> &pieces);

    uint64_t line() const { return line_; }

private:
    enum class State : uint8_t { Top, ArrayStart, AfterElement, AfterComma };

    bool take_punctuation(char byte);

    Options options_;
    State state_ = State::Top;
    uint64_t line_;
};

} // namespace jsonlake::json
