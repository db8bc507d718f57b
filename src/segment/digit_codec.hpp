// Strings of one length that differ only in decimal or hex digits, as timestamps, ids and hashes do: the first string,
// and the digits of each as integers. Those are smaller than zstd's output and several times faster both ways.
#pragma once

#include "segment/format.hpp"

#include <span>

namespace jsonlake::segment {

// `bytes` holds `count` strings of one length. Returns false, having written nothing, if they are of another kind.
bool encode_digits(std::string_view bytes, size_t count, Bytes &out);

void decode_digits(Input &in, size_t count, std::span<char> bytes);

} // namespace jsonlake::segment
