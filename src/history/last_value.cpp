// The transitions of last_value_ignore_nulls. Both are strict, so the executor skips nulls, and it empties the state
// when the frame's last value leaves. Until then, a value that leaves is never the latest.
#include "pg/guard.hpp"

namespace jsonlake::history {
namespace {

Datum value_enters(FunctionCallInfo fcinfo) {
    return PG_GETARG_DATUM(1);
}

Datum value_leaves(FunctionCallInfo fcinfo) {
    return PG_GETARG_DATUM(0);
}

} // namespace
} // namespace jsonlake::history

JSONLAKE_SQL_FUNCTION(jsonlake_value_enters, jsonlake::history::value_enters)
JSONLAKE_SQL_FUNCTION(jsonlake_value_leaves, jsonlake::history::value_leaves)
