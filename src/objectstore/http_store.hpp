// One file on a web server.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Store> connect_http(const Location &location, std::stop_token stop, const TransferLimits &limits);

} // namespace jsonlake::objectstore
