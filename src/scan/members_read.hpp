// Finds the part of a document that expressions read, for code that evaluates them without the scan.
#pragma once

#include "pg/postgres.hpp"
#include "json/path.hpp"

extern "C" {
#include "nodes/pg_list.h"
}

namespace jsonlake::scan {

// The chain of members under which they read all that they do of `column`. It lives in the current memory context.
std::span<const json::Step> members_read(List *expressions, AttrNumber column);

} // namespace jsonlake::scan
