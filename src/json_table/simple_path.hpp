// Recognises the jsonpaths that need no jsonpath engine.
#pragma once

#include "pg/postgres.hpp"

#include "json/path.hpp"

#include <optional>

extern "C" {
#include "utils/jsonpath.h"
}

namespace jsonlake::json_table {

// The steps of a detoasted path of only members, constant indexes, [last] and [*]. Raises no PostgreSQL error.
std::optional<json::Path> simple_path(const JsonPath *path);

} // namespace jsonlake::json_table
