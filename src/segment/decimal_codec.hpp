// One block of exact decimals, each with its own scale.
#pragma once

#include "segment/format.hpp"

#include <span>

namespace jsonlake::segment {

void encode_decimals(std::span<const int64_t> units, std::span<const uint8_t> scales, Bytes &out);
void decode_decimals(Input &in, std::span<int64_t> units, std::span<uint8_t> scales);

} // namespace jsonlake::segment
