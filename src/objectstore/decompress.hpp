// Recognises gzip and zstd by their first bytes, since names and headers often say otherwise.
#pragma once

#include "objectstore/store.hpp"

#include <functional>

namespace jsonlake::objectstore {

// Passes other data through unchanged. `name` is for messages. A reader needs up to 16 MB. Where zstd data asks for
// more, up to 128 MB, `before_large_window` is called before the first byte is returned, and may wait for memory.
std::unique_ptr<Reader> decompress(std::unique_ptr<Reader> stored, const std::string &name,
                                   std::function<void()> before_large_window = {});

} // namespace jsonlake::objectstore
