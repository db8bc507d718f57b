// Keeps the segments that are being built at one time, one for each day, within a number of bytes.
#pragma once

#include <algorithm>
#include <cstddef>
#include <utility>

namespace jsonlake::segment {

// Part of each such segment. Measuring visits every column, so it is done rarely and only for those that have grown.
struct Footprint {
    size_t bytes = 0;
    bool has_grown = false;
};

class MemoryBudget {
public:
    void count(Footprint &footprint, size_t source_bytes) {
        footprint.has_grown = true;
        unchecked_bytes_ += source_bytes;
    }

    // `segments` is a map whose values have a `footprint` and a memory_bytes(). `close` erases the one at an iterator.
    template <class Segments, class Close>
    void enforce(size_t max_bytes, Segments &segments, const Close &close) {
        if (unchecked_bytes_ < std::max(min_bytes_between_checks, last_total_ / checks_per_doubling))
            return;
        unchecked_bytes_ = 0;

        size_t total = 0;
        for (auto &[key, segment] : segments) {
            if (std::exchange(segment.footprint.has_grown, false))
                segment.footprint.bytes = segment.memory_bytes();
            total += segment.footprint.bytes;
        }
        while (total > max_bytes) {
            const auto largest =
                std::ranges::max_element(segments, {}, [](const auto &entry) { return entry.second.footprint.bytes; });
            total -= largest->second.footprint.bytes;
            close(largest);
        }
        last_total_ = total;
    }

private:
    static constexpr size_t min_bytes_between_checks = size_t{256} << 10;
    static constexpr size_t checks_per_doubling = 32;

    size_t unchecked_bytes_ = 0;
    size_t last_total_ = 0;
};

} // namespace jsonlake::segment
