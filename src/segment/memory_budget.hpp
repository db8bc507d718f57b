// Keeps the segments that are being built at one time, one for each day, within a number of bytes.
#pragma once

#include <algorithm>
#include <cstddef>

namespace jsonlake::segment {

class MemoryBudget {
public:
    void count(size_t source_bytes) { unchecked_bytes_ += source_bytes; }

    // `segments` is a map whose values have a memory_bytes(). `close` erases the one at an iterator.
    template <class Segments, class Close>
    void enforce(size_t max_bytes, Segments &segments, const Close &close) {
        if (unchecked_bytes_ < std::max(min_bytes_between_checks, last_total_ / checks_per_doubling))
            return;
        unchecked_bytes_ = 0;

        const auto bytes_of = [](auto &entry) { return entry.second.memory_bytes(); };
        size_t total = 0;
        for (auto &entry : segments)
            total += bytes_of(entry);
        while (total > max_bytes && !segments.empty()) {
            const auto largest = std::ranges::max_element(segments, {}, bytes_of);
            total -= std::min(total, bytes_of(*largest));
            close(largest);
        }
        last_total_ = total;
    }

private:
    // Measuring visits every column of a segment that has grown.
    static constexpr size_t min_bytes_between_checks = size_t{256} << 10;
    static constexpr size_t checks_per_doubling = 32;

    size_t unchecked_bytes_ = 0;
    size_t last_total_ = 0;
};

} // namespace jsonlake::segment
