// The partial states of one aggregate, one for each group, in the form that core's final aggregate combines.
#pragma once

#include "scan/grouping.hpp"

extern "C" {
#include "nodes/primnodes.h"
}

namespace jsonlake::scan {

class Accumulator {
public:
    virtual ~Accumulator() = default;

    // Forgets all groups. From now on what they point to is kept in `context`.
    virtual void reset(MemoryContext context) = 0;

    // Makes room for the groups below `count`.
    virtual void grow(uint32 count) = 0;

    // The current memory context is reset after each batch.
    virtual void add(Rows rows, const Array<uint32> &groups) = 0;

    // In the current memory context.
    virtual NullableDatum partial_state(uint32 group) = 0;

    // Of the group's final value, to twelve digits, if can_approximate() and if that is a number that is easy to tell.
    virtual std::optional<double> approximation(uint32 /*group*/) { return std::nullopt; }

    virtual size_t memory_bytes() const = 0;
};

// Whether the scan can compute the aggregate. Of those with DISTINCT, it can compute count.
bool can_accumulate(const Aggref *aggregate);

bool can_approximate(const Aggref *aggregate);

// For an aggregate without DISTINCT. `argument` is null for count(*).
Accumulator *make_accumulator(const Aggref *aggregate, Operand *argument);

} // namespace jsonlake::scan
