#include "scan/exact_sum.hpp"

#include "pg/memory.hpp"

extern "C" {
#include "utils/datum.h"
#include "utils/fmgrprotos.h"
}

namespace jsonlake::scan {
namespace {

bool shift_left(__int128 &units, int digits) {
    for (; digits > 0; digits -= json::max_power_of_ten)
        if (__builtin_mul_overflow(units, json::powers_of_ten[std::min(digits, json::max_power_of_ten)], &units))
            return false;
    return true;
}

Datum to_numeric(__int128 units, int scale) {
    auto *numeric = static_cast<char *>(palloc(json::max_wide_numeric_bytes));
    json::write_wide_numeric(units, scale, numeric);
    return PointerGetDatum(numeric);
}

} // namespace

bool ExactSum::try_add(__int128 units, int scale) {
    __int128 sum = units_;
    if (!shift_left(sum, scale - scale_) || !shift_left(units, scale_ - scale) ||
        __builtin_add_overflow(sum, units, &sum))
        return false;
    units_ = sum;
    scale_ = std::max(scale_, scale);
    return true;
}

void ExactSum::add_wide(__int128 units, int scale, MemoryContext context) {
    if (try_add(units, scale))
        return;
    add_numeric(to_numeric(units_, scale_), context);
    units_ = units;
    scale_ = scale;
}

void ExactSum::add_numeric(Datum numeric, MemoryContext context) {
    const Datum sum =
        rest_ != 0 ? DirectFunctionCall2(numeric_add, rest_, numeric) : PointerGetDatum(PG_DETOAST_DATUM(numeric));
    if (rest_ != 0)
        pfree(DatumGetPointer(rest_));
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    rest_ = datumCopy(sum, false, -1);
    MemoryContextSwitchTo(caller_context);
}

std::optional<double> ExactSum::approximation() const {
    if (rest_ != 0 || scale_ > json::max_power_of_ten)
        return std::nullopt;
    return static_cast<double>(units_) / static_cast<double>(json::powers_of_ten[scale_]);
}

Datum ExactSum::numeric() const {
    const Datum narrow = to_numeric(units_, scale_);
    return rest_ != 0 ? DirectFunctionCall2(numeric_add, rest_, narrow) : narrow;
}

} // namespace jsonlake::scan
