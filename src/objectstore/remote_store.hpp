// Any store that is reached over HTTP.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Store> connect_remote(const Location &location, const Credential &credential, std::stop_token stop,
                                      const TransferLimits &limits);

} // namespace jsonlake::objectstore
