// Recognises gzip and zstd by their first bytes, since names and headers often say otherwise.
#pragma once

#include "objectstore/store.hpp"

namespace jsonlake::objectstore {

// Passes other data through unchanged. `name` is for messages.
std::unique_ptr<Reader> decompress(std::unique_ptr<Reader> stored, const std::string &name);

} // namespace jsonlake::objectstore
