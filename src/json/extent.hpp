// Finds where a value ends, without parsing it. The text always starts with the value.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jsonlake::json {

struct Extent {
    size_t size;
    uint64_t line_breaks;
};

// The part of a file that is at hand. What may end beyond it has no extent yet.
struct Window {
    std::string_view text;
    bool at_end;   // of the file
    size_t indent; // of the line in which the text starts
};

inline bool is_white_space(char byte) {
    return byte == ' ' || byte == '\n' || byte == '\r' || byte == '\t';
}

// The first position from `at` that is not white space, or the text's size.
size_t skip_white_space(std::string_view text, size_t at);

// Up to the next "}", line break and "{" that is indented no further. In valid JSON that occurs only between documents.
std::optional<Extent> up_to_line_boundary(const Window &window);

// By its brackets and quotes alone.
std::optional<Extent> one_value(const Window &window);

// For values that stand side by side, where damage need not spread.
class RecordFinder {
public:
    // A value or, if that is clearly damaged, its lines. No part of those can then pass for a document.
    std::optional<Extent> one_record(const Window &window);

private:
    // Once a value has been open to the end of the file, searching that far for each would take quadratic time.
    bool trusts_lines_ = false;
};

} // namespace jsonlake::json
