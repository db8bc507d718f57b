#include "load/intake.hpp"

namespace jsonlake::load {

const LoadedSegment *Intake::next() {
    MemoryContext caller_context = MemoryContextSwitchTo(scratch_);
    const Pipeline::Output *output = nullptr;
    const auto report = [&] { pg::call([&] { progress_.report(); }); };
    while ((output = pipeline_.next(report)) != nullptr && std::holds_alternative<Reject>(*output)) {
        const auto &reject = std::get<Reject>(*output);
        ++reject.origin.file->rejected;
        record_reject(load_, reject);
        MemoryContextReset(scratch_);
    }
    MemoryContextSwitchTo(caller_context);

    const auto *segment = std::get_if<LoadedSegment>(output);
    if (segment != nullptr)
        count(*segment);
    return segment;
}

void Intake::count(const LoadedSegment &segment) {
    days_.insert(segment.day);
    for (size_t row = 0; row < segment.ids.size(); ++row) {
        File &file = *segment.ids.origin(row).file;
        ++file.documents;
        file.first_day = std::min(file.first_day, segment.day);
        file.last_day = std::max(file.last_day, segment.day);
    }
}

} // namespace jsonlake::load
