// The backend's end of a pipeline. It hands on the segments, and meanwhile keeps the books.
#pragma once

#include "load/progress.hpp"

#include <set>

namespace jsonlake::load {

class Intake {
public:
    Intake(const LoadIdentity &load, Pipeline &pipeline, const std::vector<File> &files, MemoryContext scratch)
        : load_(load), pipeline_(pipeline), progress_(load, pipeline, files), scratch_(scratch) {}

    // The segment lasts until the next call. Null after the last.
    const LoadedSegment *next();

    // Of the segments so far.
    std::set<json::Day> &days() { return days_; }

private:
    void count(const LoadedSegment &segment);

    const LoadIdentity &load_;
    Pipeline &pipeline_;
    Progress progress_;
    MemoryContext scratch_;
    std::set<json::Day> days_;
};

} // namespace jsonlake::load
