#include "load/shredder.hpp"

#include "json/jsonb_format.hpp"

#include <fmt/core.h>

namespace jsonlake::load {

using json::Kind;

namespace {

bool ends_at_empty_array(const json::JsonbView &root, std::span<const json::Step> path) {
    bool found = false;
    for (size_t step = 0; step < path.size(); ++step)
        if (path[step].selector == json::Step::Selector::AllElements)
            json::follow(root, path.first(step), [&](const json::JsonbView &value) {
                found |= value.kind() == Kind::Array && value.size() == 0;
            });
    return found;
}

} // namespace

void RowList::add(const json::TapeView &id, Origin origin) {
    ids_.resize(json::jsonb_format::align(ids_.size()));
    rows_.push_back({ids_.size(), origin});
    json::write_jsonb(id, ids_);
}

json::JsonbView RowList::id(uint32_t row) const {
    const size_t start = rows_[row].id_start;
    const size_t end = row + 1 < rows_.size() ? rows_[row + 1].id_start : ids_.size();
    return json::JsonbView(ids_.view().substr(start, end - start));
}

void Shredder::add(const Chunk &chunk) {
    // So that ids follow the time of loading, and not the thread.
    ids_ = json::IdGenerator();
    for (const json::Piece &piece : chunk.pieces)
        add_piece(piece, *chunk.file, false);
}

void Shredder::add_piece(const json::Piece &piece, const objectstore::Object &file, bool is_exact) {
    origin_ = {&file, piece.line};
    try {
        if (rules_.unpack) {
            tape_.clear();
            parser_.parse(piece.text, tape_);
            return unpack(piece.text);
        }
        parser_.parse(piece.text, tape_, begin_document());
        return end_document(piece.text.size());
    } catch (json::ParseError &error) {
        if (is_exact || !piece.text.starts_with('{')) {
            if (error.line_breaks > 0)
                error.detail += fmt::format("\nReading stopped near line {}.", piece.line + error.line_breaks);
            throw at_line(error, origin_);
        }
    } catch (const Error &error) {
        throw at_line(error, origin_);
    }

    // The piece may hold several values, which the quick way of splitting could not tell apart.
    std::vector<json::Piece> values;
    json::Splitter({.unpack_arrays = !rules_.unpack, .exact = true}, piece.line).split(piece.text, true, values);
    for (const json::Piece &value : values)
        add_piece(value, file, true);
}

void Shredder::unpack(std::string_view text) {
    json::Bytes wrapper;
    json::write_jsonb(tape_.root(), wrapper);
    const double source_share = static_cast<double>(text.size()) / static_cast<double>(wrapper.size());
    bool found = false;
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access)
    const json::Path &path = *rules_.unpack;
    const json::JsonbView root(wrapper.view());
    const bool followed = json::follow(root, path, [&](const json::JsonbView &value) {
        found = true;
        tape_.add_jsonb(value, begin_document());
        end_document(static_cast<size_t>(source_share * static_cast<double>(value.bytes().size())));
    });
    // An empty array holds no documents, but a path that leads nowhere would lose them all in silence.
    if (!followed || !(found || ends_at_empty_array(root, path)))
        throw Error(sqlstate::data_exception, "the unpack path does not match the document");
}

// Returns the depth of the source document. The envelope counts, or a document could be stored but never compacted.
int Shredder::begin_document() {
    tape_.clear();
    if (!rules_.envelope)
        return 0;
    tape_.open(Kind::Object, 0);
    tape_.add_string("document_date");
    tape_.add_string(rules_.envelope->document_date);
    tape_.add_string("inserted_timestamp");
    tape_.add_string(rules_.envelope->inserted_timestamp);
    tape_.add_string("document_body");
    return 1;
}

void Shredder::end_document(size_t source_bytes) {
    if (rules_.envelope)
        tape_.close(0, 3);
    else if (tape_.root().kind() != Kind::Object)
        throw Error(sqlstate::invalid_parameter_value, "a document must be a JSON object", {},
                    "To store other values, use envelope => true, and unpack => '$' to keep arrays whole.");

    std::optional<json::TapeView> id = json::find_id(tape_.root());
    if (!id) {
        tape_.add_string(json::id_key);
        tape_.add_string(ids_.next());
        tape_.close(0, tape_.root().size() + 1);
        id = tape_.at(tape_.size() - 1);
    }
    const json::TapeView document = tape_.root();

    // A document that jsonb cannot hold could be stored, but never read.
    if (tape_.jsonb_size_bound(source_bytes) > json::jsonb_format::length_mask) [[unlikely]] {
        json::Bytes jsonb;
        json::write_jsonb(document, jsonb);
    }

    const json::Day day = rules_.calendar->has_date_path() ? rules_.calendar->day_of(document) : rules_.default_day;
    const auto segment = open_.try_emplace(day).first;
    segment->second.builder.add(document, source_bytes);
    segment->second.rows.add(*id, origin_);
    budget_.count(segment->second.footprint, source_bytes);
    if (segment->second.builder.full())
        close(segment);
    budget_.enforce(memory_bytes_, open_, [this](OpenSegments::iterator largest) { close(largest); });
}

void Shredder::close(OpenSegments::iterator segment) {
    LoadedSegment loaded{segment->first, segment->second.builder.finish(), std::move(segment->second.rows)};
    open_.erase(segment);
    emit_(std::move(loaded));
}

void Shredder::finish() {
    while (!open_.empty())
        close(open_.begin());
}

} // namespace jsonlake::load
