// Finds where documents start and end in a file, without parsing them.
#pragma once

#include "json/extent.hpp"

#include <functional>
#include <string>
#include <vector>

namespace jsonlake::json {

constexpr size_t max_document_bytes = size_t{64} << 20;

struct Piece {
    enum class Kind : uint8_t {
        Lines,   // top-level values, nearly always one; split_exactly() tells them apart
        Value,   // one top-level value, or the lines of one that is damaged
        Element, // of an array that is taken apart
        Beside,  // a key or value of the objects around that array

        // After these there is no telling where a document starts, so they are the last. They have no text.
        Broken,    // a comma or bracket is missing from what is taken apart
        Unmatched, // a wrapper has not just one array where Options::wrapper_keys lead
        TooLarge,
    };

    std::string_view text;
    uint64_t line;
    size_t indent;
    Kind kind;
};

// Takes JSON Lines, concatenated or pretty-printed values, and arrays of them. It never fails: text that is no JSON
// comes out in a piece too, so that the parser says what is wrong.
class Splitter {
public:
    struct Options {
        // Yield the elements of a top-level array instead of the array.
        bool unpack_arrays = true;
        // Of a top-level value that is too large, yield the elements of the array under these keys.
        std::optional<std::vector<std::string>> wrapper_keys;
        size_t max_bytes = max_document_bytes;
    };

    // Given this much more than max_bytes, split() always gets further.
    static constexpr size_t lookahead_bytes = 4096;

    explicit Splitter(Options options) : options_(std::move(options)) {}

    // Appends the whole pieces in `text`, or the first of very many, and returns the bytes used. The next call starts
    // with the rest.
    size_t split(std::string_view text, bool at_end, std::vector<Piece> &pieces);

    uint64_t line() const { return line_; }
    bool has_given_up() const { return state_ == State::Lost; }

    using Take = std::function<void(const Piece &)>;

    static void split_exactly(const Piece &lines, bool unpack_arrays, const Take &take);

    // Takes a top-level value apart as if it were too large. Yields the value itself if it is no wrapper.
    static void split_wrapper(const Piece &wrapper, const Options &options, const Take &take);

private:
    enum class State : uint8_t { Top, ArrayStart, BeforeElement, AfterElement, BeforeMember, AfterMember, Lost };

    // These return false if they need more text.
    bool take_top_level_value();
    bool take_element();
    bool take_member();

    void start_at(const Piece &piece);
    void split_rest(const Take &take);
    bool take_punctuation();
    bool enter_wrapper();
    void leave_container();
    void skip(size_t bytes);
    void yield(const Extent &extent, Piece::Kind kind);
    bool give_up(Piece::Kind kind);
    bool is_too_large(const std::optional<Extent> &extent) const;

    Options options_;
    RecordFinder records_;
    State state_ = State::Top;
    size_t open_objects_ = 0; // of a wrapper
    bool has_met_array_ = false;
    uint64_t line_ = 1;
    bool is_in_indent_ = true;
    bool is_exact_ = false;

    // Of the current call.
    Window rest_{};
    std::vector<Piece> *pieces_ = nullptr;
    bool by_lines_ = false;
};

} // namespace jsonlake::json
