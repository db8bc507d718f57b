// Rounds decimals as numeric does. Each function returns false, and leaves `number` undefined, if it cannot.
#pragma once

#include "pg/postgres.hpp"

#include "json/number.hpp"

#include <cstdlib>

namespace jsonlake::json_table {

// Rounds half away from zero.
inline bool round_to_scale(json::Decimal &number, int scale) {
    const int added_digits = scale - number.scale;
    if (scale < 0 || scale > json::Decimal::max_scale || std::abs(added_digits) > json::max_power_of_ten)
        return false;
    number.scale = scale;
    if (added_digits >= 0)
        return !__builtin_mul_overflow(number.units, json::powers_of_ten[added_digits], &number.units);
    const int64 divisor = json::powers_of_ten[-added_digits];
    number.units = number.units / divisor + 2 * (number.units % divisor) / divisor;
    return true;
}

// Gives a number the scale of numeric(precision, scale).
inline bool apply_typmod(json::Decimal &number, int32 typmod) {
    if (typmod < VARHDRSZ)
        return true;
    const int precision = (typmod - VARHDRSZ) >> 16;
    // A negative scale reads as a large one, which is refused.
    return round_to_scale(number, (typmod - VARHDRSZ) & 0xFFFF) &&
           (precision > json::max_power_of_ten ||
            (number.units < json::powers_of_ten[precision] && number.units > -json::powers_of_ten[precision]));
}

} // namespace jsonlake::json_table
