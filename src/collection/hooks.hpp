#pragma once

namespace jsonlake::collection {

// Defines the settings and installs the hooks that writes to collections need.
void initialize();

} // namespace jsonlake::collection
