// A JSON text with all that its tape points into.
#pragma once

#include "json/parser.hpp"

#include <string>

namespace jsonlake::json {

class Parsed {
public:
    explicit Parsed(std::string_view text) : padded_(std::string(text).append(parser_padding, ' ')) {
        parser_.parse(std::string_view(padded_).substr(0, text.size()), tape_);
    }

    TapeView root() const { return tape_.root(); }

    std::string jsonb() const {
        Bytes bytes;
        write_jsonb(root(), bytes);
        return std::string(bytes.view());
    }

private:
    std::string padded_;
    Parser parser_;
    Tape tape_;
};

} // namespace jsonlake::json
