#pragma once

#include "json/bytes.hpp"

namespace jsonlake::objectstore {

enum class Compression : uint8_t { none, gzip, zstd };

// Makes one gzip member or zstd frame, with a checksum. A file may consist of several in a row.
json::Bytes compress(json::Bytes text, Compression compression);

} // namespace jsonlake::objectstore
