#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "executor/execdesc.h"
}

namespace jsonlake::collection {

bool writes(const QueryDesc *query);

// Defines the settings and installs the hooks that writes to collections need.
void initialize();

} // namespace jsonlake::collection
