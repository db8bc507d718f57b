// The options of servers and user mappings.
#pragma once

#include "objectstore/store.hpp"
#include "pg/postgres.hpp"

namespace jsonlake::access {

// Adds a list of DefElem to `credential`. `catalog` is that of servers or of user mappings. Never longjmps.
void read_options(const List *definitions, Oid catalog, objectstore::Credential &credential);

bool is_writable(const objectstore::Credential &server);

std::vector<std::string_view> secret_option_names();

} // namespace jsonlake::access
