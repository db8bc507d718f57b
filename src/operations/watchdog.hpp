// Ends a statement early without ending its caller's. Unlike a cancel, the error is one that PL/pgSQL may catch.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "datatype/timestamp.h"
}

namespace jsonlake::operations {

struct StopWhen {
    TimestampTz deadline = DT_NOEND;
    Oid awaited = InvalidOid; // another process waits for a lock on this relation
};

// Runs statements, and returns the first value of the last one as text, or null.
const text *execute_watched(const char *sql, StopWhen stop);

} // namespace jsonlake::operations
