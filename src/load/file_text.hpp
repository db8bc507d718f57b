// The text of a file: decompressed within a limit, and in UTF-8. Runs on threads.
#pragma once

#include "load/file.hpp"

#include <atomic>
#include <functional>

namespace jsonlake::load {

struct TextOptions {
    std::optional<std::string> encoding;
    uint64_t max_compression_ratio; // 0 for no limit
};

// Of all files, while they are being read.
struct ByteCounts {
    std::atomic<uint64_t> stored = 0;
    std::atomic<uint64_t> decompressed = 0;
};

// Throws unless text can be converted from it.
void require_encoding(const std::string &encoding);

// Sets the file's content_hash on reaching its end. Text that is not in the encoding is thrown as
// character_not_in_repertoire, once all before it has been read. The last argument is for decompress().
std::unique_ptr<objectstore::Reader> open_text(objectstore::Store &store, File &file, const TextOptions &options,
                                               ByteCounts &counts, std::function<void()> before_large_window);

} // namespace jsonlake::load
