#include "load/extractor.hpp"

#include "json/jsonb_format.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::load {
namespace {

using Kind = json::Piece::Kind;
using Selector = json::Step::Selector;

// Parsed whole, a wrapper takes about ten times its size.
constexpr size_t large_wrapper_bytes = size_t{1} << 20;

Error unmatched_path() {
    return {sqlstate::data_exception, "the unpack path does not match the document"};
}

std::optional<Error> dead_end(Kind kind) {
    switch (kind) {
    case Kind::Broken:
        return Error(sqlstate::invalid_text_representation, "invalid JSON",
                     "An array is cut short, or a comma, bracket or quote is missing in it.");
    case Kind::Unmatched:
        return unmatched_path();
    case Kind::TooLarge:
        return Error(sqlstate::program_limit_exceeded, "document is too large, or is not closed",
                     fmt::format("The limit is {} MB.", json::max_document_bytes >> 20),
                     "If it wraps an array of documents, name that in unpack, as in '$.records[*]'.");
    default:
        return std::nullopt;
    }
}

bool ends_at_empty_array(const json::JsonbView &root, std::span<const json::Step> path) {
    bool found = false;
    for (size_t step = 0; step < path.size(); ++step)
        if (path[step].selector == Selector::AllElements)
            json::follow(root, path.first(step), [&](const json::JsonbView &value) {
                found |= value.kind() == json::Kind::Array && value.size() == 0;
            });
    return found;
}

} // namespace

json::Splitter::Options splitting_for(const std::optional<json::Path> &unpack) {
    json::Splitter::Options options{.unpack_arrays = !unpack};
    if (!unpack || unpack->empty() || unpack->back().selector != Selector::AllElements)
        return options;
    std::vector<std::string> keys;
    for (const json::Step &step : std::span(*unpack).first(unpack->size() - 1)) {
        if (step.selector != Selector::Member)
            return options;
        keys.push_back(step.key);
    }
    options.wrapper_keys = std::move(keys);
    return options;
}

void Extractor::extract(const json::Piece &piece) {
    line_ = piece.line;
    if (const std::optional<Error> error = dead_end(piece.kind)) [[unlikely]]
        return refuse({.error = *error, .is_fatal = true});

    const bool is_document = piece.kind == Kind::Element || (!unpack_ && piece.kind != Kind::Beside);
    if (!is_document && piece.kind != Kind::Beside && piece.text.size() > large_wrapper_bytes &&
        extract_elements(piece))
        return;
    if (!parse(piece, is_document) || piece.kind == Kind::Beside)
        return;
    is_document ? take_document(piece.text.size(), piece.text, nullptr) : unpack(piece.text);
}

// Returns false if the piece has been dealt with in another way.
bool Extractor::parse(const json::Piece &piece, bool is_document) {
    tape_.clear();
    try {
        parser_.parse(piece.text, tape_, is_document ? begin_document(tape_) : 0);
        return true;
    } catch (json::ParseError &error) {
        if (piece.kind == Kind::Value && unpack_ && extract_elements(piece))
            return false;
        if (piece.kind != Kind::Lines) {
            if (error.line_breaks > 0)
                error.detail += fmt::format("\nReading stopped near line {}.", piece.line + error.line_breaks);
            refuse({.error = error, .text = piece.text, .is_fatal = piece.kind == Kind::Beside});
            return false;
        }
    }
    json::Splitter::split_exactly(piece, !unpack_, [this](const json::Piece &value) { extract(value); });
    return false;
}

// One by one, so that a bad one does not take the others along. Returns false unless the wrapper itself is sound.
bool Extractor::extract_elements(const json::Piece &wrapper) {
    const json::Splitter::Options options = splitting_for(unpack_);
    bool is_sound = true;
    json::Splitter::split_wrapper(wrapper, options, [&](const json::Piece &piece) {
        is_sound = is_sound && (piece.kind == Kind::Element || (piece.kind == Kind::Beside && is_valid(piece.text)));
    });
    if (is_sound)
        json::Splitter::split_wrapper(wrapper, options, [this](const json::Piece &piece) { extract(piece); });
    return is_sound;
}

bool Extractor::is_valid(std::string_view text) {
    tape_.clear();
    try {
        parser_.parse(text, tape_);
        return true;
    } catch (const json::ParseError &) {
        return false;
    }
}

// The document is on the tape already, unless it is unpacked.
void Extractor::take_document(size_t source_bytes, std::string_view text, const json::JsonbView *unpacked) {
    try {
        if (unpacked != nullptr) {
            tape_.clear();
            tape_.add_jsonb(*unpacked, begin_document(tape_));
        }
        finish_document(tape_);
        // A document that jsonb cannot hold could be stored, but never read. The limits leave only 3% to spare.
        if (tape_.jsonb_size_bound(source_bytes) > json::jsonb_format::length_mask) [[unlikely]] {
            json::Bytes jsonb;
            json::write_jsonb(tape_.root(), jsonb);
        }
    } catch (const Error &error) {
        return refuse({error, text, unpacked});
    }
    accept(tape_.root(), source_bytes);
}

void Extractor::unpack(std::string_view text) {
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    const json::Path &path = *unpack_;
    json::Bytes wrapper;
    try {
        json::write_jsonb(tape_.root(), wrapper);
        const json::JsonbView root(wrapper.view());
        bool found = false;
        // An empty array holds no documents, but a path that leads nowhere would lose them all in silence.
        if (!json::follow(root, path, [&](const json::JsonbView &) { found = true; }) ||
            !(found || ends_at_empty_array(root, path)))
            throw unmatched_path();
    } catch (const Error &error) {
        return refuse({error, text});
    }

    const double source_share = static_cast<double>(text.size()) / static_cast<double>(wrapper.size());
    json::follow(json::JsonbView(wrapper.view()), path, [&](const json::JsonbView &value) {
        take_document(static_cast<size_t>(source_share * static_cast<double>(value.bytes().size())), {}, &value);
    });
}

} // namespace jsonlake::load
