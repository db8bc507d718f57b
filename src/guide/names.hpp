// Makes SQL names from JSON keys. All of this throws, and never longjmps.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

namespace jsonlake::guide {

using Words = std::vector<std::string>;

// In snake_case, and never empty.
std::string word_for(std::string_view key);

// Quoted if need be.
std::string identifier(const std::string &name);

// Names that differ from one another, fit an identifier and are no reserved words.
class Names {
public:
    // Returns whether the name was free.
    bool reserve(const std::string &name) { return taken_.emplace(name, 1).second; }

    // Joins the parts. A name that is too long loses its first words, and one that is taken gets a number.
    std::string take(std::string_view prefix, std::span<const std::string> words, std::string_view suffix = {});

private:
    std::map<std::string, int> taken_; // with the last number that was added to each
};

} // namespace jsonlake::guide
