// Amazon S3, and the stores that speak its protocol.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::objectstore {

std::unique_ptr<Store> connect_s3(const Location &location, const Credential &credential, std::stop_token stop,
                                  const TransferLimits &limits);

} // namespace jsonlake::objectstore
