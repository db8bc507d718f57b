// Wildcards in paths: `*` and `?` stay within a folder, `**` crosses folders, and `/**/` also matches a single slash.
#pragma once

#include <string>
#include <string_view>
#include <utility>

namespace jsonlake::objectstore {

// Matching takes time proportional to the length of the pattern times that of the path.
class Pattern {
public:
    explicit Pattern(std::string pattern) : text_(std::move(pattern)) {}

    bool has_wildcards() const { return literal_prefix().size() < text_.size(); }

    // All that precedes the first wildcard.
    std::string_view literal_prefix() const;

    bool has_unlimited_depth() const { return text_.find("**") != std::string::npos; }

    // Whether a match may have a slash after the literal prefix.
    bool reaches_subfolders() const;

    bool matches(std::string_view path) const { return compare(path).whole_pattern; }

    // False if no match can start with `folder`, which ends in a slash.
    bool may_match_in(std::string_view folder) const { return compare(folder).start_of_pattern; }

private:
    struct Match {
        bool whole_pattern;
        bool start_of_pattern;
    };

    Match compare(std::string_view path) const;

    std::string text_;
};

} // namespace jsonlake::objectstore
