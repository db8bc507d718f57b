// Finds the documents in pieces of text, and tells the good from the bad. Runs on threads.
#pragma once

#include "json/parser.hpp"
#include "json/path.hpp"
#include "json/splitter.hpp"

namespace jsonlake::load {

// How the pieces for an Extractor with this path are to be cut.
json::Splitter::Options splitting_for(const std::optional<json::Path> &unpack);

struct Fault {
    Error error;
    std::string_view text;
    const json::JsonbView *unpacked = nullptr; // a document that has no text of its own
    bool is_fatal = false;                     // the documents after it cannot be found
};

class Extractor {
public:
    explicit Extractor(const std::optional<json::Path> &unpack_path) : unpack_(unpack_path) {}
    virtual ~Extractor() = default;

    void extract(const json::Piece &piece);

protected:
    // May open containers around the document, and returns how many.
    virtual int begin_document(json::Tape & /*tape*/) { return 0; }

    // May complete the document, or throw an Error to make it a bad one.
    virtual void finish_document(json::Tape & /*tape*/) {}

    virtual void accept(const json::TapeView &document, size_t source_bytes) = 0;
    virtual void refuse(const Fault &fault) = 0;

    // Where the current piece starts.
    uint64_t line() const { return line_; }

private:
    bool parse(const json::Piece &piece, bool is_document);
    bool extract_elements(const json::Piece &wrapper);
    bool is_valid(std::string_view text);
    void unpack(std::string_view text);
    void take_document(size_t source_bytes, std::string_view text, const json::JsonbView *unpacked);

    const std::optional<json::Path> &unpack_;
    json::Parser parser_;
    json::Tape tape_;
    uint64_t line_ = 0;
};

} // namespace jsonlake::load
