// Files on the database server's own machine.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Store> connect_local(const Location &location, std::stop_token stop);

} // namespace jsonlake::objectstore
