// A sum of decimals that is exact and has the scale that numeric's would.
#pragma once

#include "pg/postgres.hpp"
#include "json/number.hpp"

namespace jsonlake::scan {

// What does not fit in 128 bits moves to a numeric in the given context.
class ExactSum {
public:
    void add(int64 units, int scale, MemoryContext context) {
        const auto shift = static_cast<unsigned>(scale_ - scale);
        __int128 sum = 0;
        if (shift <= json::max_power_of_ten &&
            !__builtin_add_overflow(units_, __int128{units} * json::powers_of_ten[shift], &sum)) [[likely]]
            units_ = sum;
        else
            add_wide(units, scale, context);
    }
    void add_wide(__int128 units, int scale, MemoryContext context);
    void add_numeric(Datum numeric, MemoryContext context);

    // In the current memory context.
    Datum numeric() const;

    std::optional<double> approximation() const;

    // For a sum of integers that fits.
    int64 integer() const { return static_cast<int64>(units_); }

private:
    bool try_add(__int128 units, int scale);

    // Packed, since palloc and the buffers of groups align to eight bytes only.
    __int128 units_ __attribute__((packed, aligned(8))) = 0;
    Datum rest_ = 0;
    int scale_ = 0;
};

} // namespace jsonlake::scan
