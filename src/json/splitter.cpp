#include "json/splitter.hpp"

#include "json/parser.hpp"

#include <algorithm>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

// RFC 7464 puts this before each value.
constexpr char record_separator = '\x1E';

// A piece takes more memory than a small document.
constexpr size_t batch_bytes = size_t{512} << 10;

bool spells(std::string_view quoted, std::string_view key) {
    if (quoted.find('\\') == std::string_view::npos)
        return quoted.substr(1, quoted.size() - 2) == key;
    const std::string padded = std::string(quoted).append(parser_padding, ' ');
    Parser parser;
    Tape tape;
    try {
        parser.parse(std::string_view(padded).substr(0, quoted.size()), tape);
    } catch (const ParseError &) {
        return false;
    }
    return tape.root().item().bytes() == key;
}

} // namespace

void Splitter::skip(size_t bytes) {
    for (const char byte : rest_.text.substr(0, bytes)) {
        if (byte == '\n') {
            ++line_;
            rest_.indent = 0;
            is_in_indent_ = true;
        } else if (is_in_indent_ && is_white_space(byte)) {
            ++rest_.indent;
        } else {
            is_in_indent_ = false;
        }
    }
    rest_.text.remove_prefix(bytes);
}

void Splitter::yield(const Extent &extent, Piece::Kind kind) {
    pieces_->push_back({rest_.text.substr(0, extent.size), line_, rest_.indent, kind});
    rest_.text.remove_prefix(extent.size);
    line_ += extent.line_breaks;
    is_in_indent_ = false;
}

bool Splitter::give_up(Piece::Kind kind) {
    yield({0, 0}, kind);
    state_ = State::Lost;
    return true;
}

bool Splitter::is_too_large(const std::optional<Extent> &extent) const {
    return extent ? extent->size > options_.max_bytes : rest_.text.size() >= options_.max_bytes + lookahead_bytes;
}

void Splitter::leave_container() {
    state_ = open_objects_ > 0 ? State::AfterMember : State::Top;
}

bool Splitter::take_punctuation() {
    const char byte = rest_.text.front();
    if (byte == '[' && state_ == State::Top && options_.unpack_arrays) {
        state_ = State::ArrayStart;
    } else if (byte == ']' && (state_ == State::ArrayStart || state_ == State::AfterElement)) {
        leave_container();
    } else if (byte == '}' && state_ == State::AfterMember) {
        if (!has_met_array_)
            return give_up(Piece::Kind::Unmatched);
        --open_objects_;
        leave_container();
    } else if (byte == ',' && (state_ == State::AfterElement || state_ == State::AfterMember)) {
        state_ = state_ == State::AfterElement ? State::BeforeElement : State::BeforeMember;
    } else if (state_ == State::Top && rest_.text.starts_with(byte_order_mark)) {
        rest_.text.remove_prefix(byte_order_mark.size());
        return true;
    } else if (!is_white_space(byte) && !(byte == record_separator && state_ == State::Top)) {
        return false;
    }
    skip(1);
    return true;
}

// Steps into the wrapper's next object, or into its array. Returns false if something else is there.
bool Splitter::enter_wrapper() {
    if (!options_.wrapper_keys)
        return false;
    const bool is_at_array = open_objects_ == options_.wrapper_keys->size();
    if (rest_.text.front() != (is_at_array ? '[' : '{'))
        return false;
    state_ = is_at_array ? State::ArrayStart : State::BeforeMember;
    open_objects_ += is_at_array ? 0 : 1;
    has_met_array_ = is_at_array;
    skip(1);
    return true;
}

bool Splitter::take_top_level_value() {
    if (by_lines_ && rest_.text.front() == '{') {
        if (const auto lines = up_to_line_boundary(rest_); lines && !is_too_large(lines)) {
            yield(*lines, Piece::Kind::Lines);
            return true;
        }
        // What follows lines is most likely the start of another, and not worth a closer look.
        if (!rest_.at_end && !pieces_->empty() && pieces_->back().kind == Piece::Kind::Lines &&
            rest_.text.size() < options_.max_bytes)
            return false;
        by_lines_ = false; // the search would fail again for each later document
    }
    const std::optional<Extent> record = records_.one_record(rest_);
    if (is_too_large(record))
        return enter_wrapper() || give_up(Piece::Kind::TooLarge);
    if (record)
        yield(*record, Piece::Kind::Value);
    return record.has_value();
}

bool Splitter::take_element() {
    const std::optional<Extent> element = one_value(rest_);
    if (is_too_large(element))
        return give_up(Piece::Kind::TooLarge);
    if (!element)
        return false;
    yield(*element, Piece::Kind::Element);
    state_ = State::AfterElement;
    return true;
}

bool Splitter::take_member() {
    const std::string_view text = rest_.text;
    const auto await_text = [&] {
        return (rest_.at_end || is_too_large(std::nullopt)) &&
               give_up(rest_.at_end ? Piece::Kind::Broken : Piece::Kind::TooLarge);
    };
    if (text.front() != '"')
        return give_up(Piece::Kind::Broken);
    const std::optional<Extent> key = one_value(rest_);
    if (!key)
        return await_text();
    const size_t colon = skip_white_space(text, key->size);
    const size_t start = skip_white_space(text, colon + 1);
    if (start >= text.size())
        return await_text();
    if (text[colon] != ':')
        return give_up(Piece::Kind::Broken);

    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): only a wrapper has members
    const bool leads_to_array = spells(text.substr(0, key->size), (*options_.wrapper_keys)[open_objects_ - 1]);
    const std::optional<Extent> value = leads_to_array ? Extent{} : one_value({text.substr(start), rest_.at_end, 0});
    if (!value)
        return await_text();
    yield(*key, Piece::Kind::Beside);
    skip(start - key->size);
    if (leads_to_array)
        return (!has_met_array_ && enter_wrapper()) || give_up(Piece::Kind::Unmatched);
    yield(*value, Piece::Kind::Beside);
    state_ = State::AfterMember;
    return true;
}

size_t Splitter::split(std::string_view text, bool at_end, std::vector<Piece> &pieces) {
    rest_.text = text;
    rest_.at_end = at_end;
    pieces_ = &pieces;
    by_lines_ = !is_exact_;

    for (bool has_advanced = true; has_advanced && !rest_.text.empty();) {
        if (state_ == State::Lost)
            return text.size();
        if (text.size() - rest_.text.size() > batch_bytes)
            return text.size() - rest_.text.size();
        if (take_punctuation())
            continue;
        if (state_ == State::Top)
            has_advanced = take_top_level_value();
        else if (state_ == State::ArrayStart || state_ == State::BeforeElement)
            has_advanced = take_element();
        else
            has_advanced = state_ == State::BeforeMember ? take_member() : give_up(Piece::Kind::Broken);
    }
    if (at_end && state_ != State::Top && state_ != State::Lost)
        give_up(Piece::Kind::Broken);
    return text.size() - rest_.text.size();
}

void Splitter::start_at(const Piece &piece) {
    is_exact_ = true;
    line_ = piece.line;
    rest_ = {piece.text, true, piece.indent};
}

void Splitter::split_rest(const Take &take) {
    std::vector<Piece> pieces;
    do {
        pieces.clear();
        split(rest_.text, true, pieces);
        std::ranges::for_each(pieces, std::cref(take));
    } while (!rest_.text.empty() && !has_given_up());
    pieces_ = nullptr;
}

void Splitter::split_exactly(const Piece &lines, bool unpack_arrays, const Take &take) {
    Splitter splitter({.unpack_arrays = unpack_arrays});
    splitter.start_at(lines);
    splitter.split_rest(take);
}

void Splitter::split_wrapper(const Piece &wrapper, const Options &options, const Take &take) {
    Splitter splitter(options);
    splitter.start_at(wrapper);
    splitter.enter_wrapper() ? splitter.split_rest(take) : take(wrapper);
}

} // namespace jsonlake::json
