// The grammar of the text that jsonlake.json_table takes as its COLUMNS clause.
#pragma once

#include "json_table/spec.hpp"

namespace jsonlake::json_table {

// Describes every attribute of `result`, in the current memory context, and leaves the row path to the caller.
// `text` may be null.
LevelSpec *parse_columns_clause(const char *text, TupleDesc result);

} // namespace jsonlake::json_table
