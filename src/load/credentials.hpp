// Who may read which location, and with which keys. Foreign servers and user mappings hold both.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::load {

// Returns what the current user reads `location` with, or throws if the user may not read it. Uses the server called
// `server_name` or, if that is null, the usable one with the longest matching location. Never longjmps.
objectstore::Credential authorize_read(const objectstore::Location &location, const char *server_name);

} // namespace jsonlake::load
