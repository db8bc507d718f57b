// Tells other backends, and now and then the load's own client, how far a load is.
#pragma once

#include "load/journal.hpp"

namespace jsonlake::load {

// jsonlake.load_notice_interval
extern int load_notice_interval_ms;

// It goes by PostgreSQL's progress of COPY, which a rollback ends.
class Progress {
public:
    Progress(const LoadIdentity &load, Pipeline &pipeline, const std::vector<File> &files);

    void report();

private:
    const LoadIdentity &load_;
    Pipeline &pipeline_;
    Oid role_;
    size_t files_;
    uint64 bytes_ = 0;
    TimestampTz last_notice_;
};

} // namespace jsonlake::load
