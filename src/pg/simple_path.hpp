// Recognises the jsonpaths that need no jsonpath engine.
#pragma once

#include "pg/postgres.hpp"

#include "json/path.hpp"

#include <optional>

extern "C" {
#include "utils/jsonpath.h"
}

namespace jsonlake::pg {

// The steps of a detoasted path of only members, constant indexes, [last] and [*]. Raises no PostgreSQL error.
std::optional<json::Path> simple_path(const JsonPath *path);

// The members that any path starts with, if it reads nothing outside them. Throws, and never longjmps.
json::Path leading_members(const JsonPath *path);

// As simple_path, or throws an error that names the argument that the path was given for. Never longjmps.
json::Path require_simple_path(const JsonPath *path, std::string_view argument);

} // namespace jsonlake::pg
