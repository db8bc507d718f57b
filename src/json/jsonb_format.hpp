// The layout of jsonb on disk, which pg_upgrade keeps stable. PostgreSQL's jsonb.h describes it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace jsonlake::json::jsonb_format {

// A container's header.
constexpr uint32_t count_mask = 0x0FFFFFFF;
constexpr uint32_t scalar_flag = 0x10000000;
constexpr uint32_t object_flag = 0x20000000;
constexpr uint32_t array_flag = 0x40000000;

// An entry holds its value's length or, in every 32nd, the offset of its end.
constexpr uint32_t length_mask = 0x0FFFFFFF;
constexpr uint32_t has_offset = 0x80000000;
constexpr uint32_t offset_stride = 32;
constexpr uint32_t type_mask = 0x70000000;
constexpr uint32_t string_type = 0x00000000;
constexpr uint32_t numeric_type = 0x10000000;
constexpr uint32_t false_type = 0x20000000;
constexpr uint32_t true_type = 0x30000000;
constexpr uint32_t null_type = 0x40000000;
constexpr uint32_t container_type = 0x50000000;

constexpr size_t word_bytes = sizeof(uint32_t);

// Numbers and containers start on a word. The padding counts towards their length.
constexpr size_t align(size_t offset) {
    return (offset + word_bytes - 1) & ~(word_bytes - 1);
}

} // namespace jsonlake::json::jsonb_format
