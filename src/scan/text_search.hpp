// LIKE, for patterns whose only wildcard is %. In UTF-8 such a pattern can be matched byte by byte.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace jsonlake::scan {

class LikePattern {
public:
    // Nothing for a pattern that has a _ or ends in a backslash.
    static std::optional<LikePattern> parse(std::string_view pattern);

    bool matches(std::string_view text) const;

    // The same for each text, and faster where they follow each other in memory, as those of a block do.
    void match_all(std::span<const std::string_view> texts, bool *results) const;

    // What every match starts with.
    std::string_view prefix() const { return parts_.front(); }

private:
    std::vector<std::string> parts_{1}; // between the wildcards
};

} // namespace jsonlake::scan
