// COPY FROM into a collection. Core's own cannot learn of a partition that is made while it runs.
#pragma once

#include "pg/postgres.hpp"

#include <optional>

extern "C" {
#include "parser/parse_node.h"
}

namespace jsonlake::collection {

// Returns the number of rows, or nothing if the statement is one for core to run.
std::optional<uint64> try_copy_into_collection(const CopyStmt *statement, const char *query_text);

} // namespace jsonlake::collection
