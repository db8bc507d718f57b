// One block of integers, in whichever light encoding is smallest. All other encodings are built from this one.
#pragma once

#include "segment/format.hpp"

#include <span>

namespace jsonlake::segment {

// At most max_block_values; the count is not stored.
void encode_integers(std::span<const int64_t> values, Bytes &out);

// The input is followed by block_padding readable bytes.
void decode_integers(Input &in, std::span<int64_t> values);

} // namespace jsonlake::segment
