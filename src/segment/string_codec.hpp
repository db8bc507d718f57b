// One block of strings: their lengths, then their bytes.
#pragma once

#include "segment/format.hpp"

#include <span>

namespace jsonlake::segment {

void encode_strings(std::span<const int64_t> lengths, std::string_view bytes, Bytes &out);

class StringBlock {
public:
    StringBlock(Input &in, uint32_t count);

    std::string_view operator[](uint32_t index) const {
        return {bytes_.data() + offsets_[index], offsets_[index + 1] - offsets_[index]};
    }
    size_t memory_bytes() const { return bytes_.size() + offsets_.size() * sizeof(uint32_t); }

private:
    Buffer<uint32_t> offsets_;
    Bytes bytes_;
};

} // namespace jsonlake::segment
