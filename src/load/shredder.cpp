#include "load/shredder.hpp"

namespace jsonlake::load {

using json::Kind;

size_t Shredder::add(const Chunk &chunk) {
    // So that ids follow the time of loading, and not the thread.
    new_ids_ = json::IdGenerator();
    file_ = chunk.file;
    for (const json::Piece &piece : chunk.pieces)
        extract(piece);
    return std::exchange(documents_, 0);
}

// The envelope counts towards the depth, or a document could be stored but never compacted.
int Shredder::begin_document(json::Tape &tape) {
    if (!rules_.envelope)
        return 0;
    tape.open(Kind::Object, 0);
    tape.add_string("document_date");
    tape.add_string(rules_.envelope->document_date);
    tape.add_string("inserted_timestamp");
    tape.add_string(rules_.envelope->inserted_timestamp);
    tape.add_string("document_body");
    return 1;
}

void Shredder::finish_document(json::Tape &tape) {
    if (rules_.envelope)
        tape.close(0, 3);
    else if (tape.root().kind() != Kind::Object)
        throw Error(sqlstate::invalid_parameter_value, "a document must be a JSON object", {},
                    "To store other values, use envelope => true, and unpack => '$' to keep arrays whole.");

    if (const std::optional<json::TapeView> id = json::find_id(tape.root())) {
        id_ = *id;
    } else {
        tape.add_string(json::id_key);
        tape.add_string(new_ids_.next());
        tape.close(0, tape.root().size() + 1);
        id_ = tape.at(tape.size() - 1);
    }
    day_ = rules_.calendar->has_date_path() ? rules_.calendar->day_of(tape.root()) : rules_.default_day;
}

void Shredder::accept(const json::TapeView &document, size_t source_bytes) {
    if (file_->treatment != File::Treatment::Load && day_ != rules_.default_day) [[unlikely]] {
        if (file_->treatment == File::Treatment::RefuseOtherDays)
            throw changed_file(*file_);
        return;
    }
    const auto segment = open_.try_emplace(day_).first;
    segment->second.builder.add(document, source_bytes);
    segment->second.ids.add(id_, {file_, line()});
    ++documents_;
    budget_.count(source_bytes);
    if (segment->second.builder.full())
        close(segment);
    budget_.enforce(memory_bytes_, open_, [this](OpenSegments::iterator largest) { close(largest); });
}

void Shredder::close(OpenSegments::iterator segment, std::vector<json::Day> days_to_come) {
    LoadedSegment loaded{segment->first, segment->second.builder.finish(), std::move(segment->second.ids),
                         std::move(days_to_come)};
    open_.erase(segment);
    output_.segment(std::move(loaded));
}

void Shredder::finish() {
    std::vector<json::Day> days;
    days.reserve(open_.size());
    for (const auto &[day, segment] : open_)
        days.push_back(day);
    while (!open_.empty())
        close(open_.begin(), std::exchange(days, {}));
}

} // namespace jsonlake::load
