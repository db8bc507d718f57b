#include "json_table/direct_conversion.hpp"

#include "pg/memory.hpp"

#include <limits>

extern "C" {
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/timestamp.h"
}

namespace jsonlake::json_table {
namespace {

using json::Decimal;
using json::Item;
using json::Kind;

bool is_within(int64_t value, int64_t limit) {
    return value > -limit && value < limit;
}

bool to_text(const Item &scalar, int32 typmod, Datum &value) {
    std::array<char, json::max_decimal_text_bytes> digits; // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::string_view text;
    if (scalar.kind == Kind::String)
        text = scalar.bytes();
    else if (const auto number = json::as_decimal(scalar))
        text = {digits.data(), json::write_text(*number, digits.data())};
    else
        return false;

    // No text has more characters than bytes.
    if (typmod >= VARHDRSZ && std::ssize(text) > typmod - VARHDRSZ)
        return false;
    value = pg::varlena_datum(text);
    return true;
}

// Gives the number the scale of numeric(precision, scale), if it fits without rounding.
bool apply_numeric_typmod(Decimal &number, int32 typmod) {
    const int precision = (typmod - VARHDRSZ) >> 16;
    const int scale = (typmod - VARHDRSZ) & 0xFFFF; // a negative scale reads as a large one
    const int added_digits = scale - number.scale;
    const int free_digits = std::min(precision, json::max_power_of_ten) - added_digits;
    if (scale > json::max_power_of_ten || added_digits < 0 || free_digits < 0 ||
        !is_within(number.units, json::powers_of_ten[free_digits]))
        return false;
    number = {number.units * json::powers_of_ten[added_digits], scale};
    return true;
}

bool to_numeric(const Item &scalar, int32 typmod, Datum &value) {
    const bool constrained = typmod >= VARHDRSZ;
    if (scalar.kind == Kind::Numeric && !constrained) {
        value = PointerGetDatum(std::memcpy(palloc(scalar.size), scalar.data, scalar.size));
        return true;
    }
    std::optional<Decimal> number = json::as_decimal(scalar);
    if (!number || (constrained && !apply_numeric_typmod(*number, typmod)))
        return false;
    auto *numeric = static_cast<char *>(palloc(json::max_decimal_numeric_bytes));
    json::write_numeric(*number, numeric);
    value = PointerGetDatum(numeric);
    return true;
}

template <class Integer>
bool to_integer(const Item &scalar, int32 /*typmod*/, Datum &value) {
    const std::optional<Decimal> number = json::as_decimal(scalar);
    if (!number || number->scale != 0 || !std::in_range<Integer>(number->units))
        return false;
    value = sizeof(Integer) == sizeof(int64) ? Int64GetDatum(number->units)
                                             : Int32GetDatum(static_cast<int32>(number->units));
    return true;
}

// The quotient of two exact operands is correctly rounded, as strtod's result is.
template <class Float>
bool to_float(const Item &scalar, int32 /*typmod*/, Datum &value) {
    constexpr int64_t exact_limit = int64_t{1} << std::numeric_limits<Float>::digits;
    const std::optional<Decimal> number = json::as_decimal(scalar);
    if (!number || number->scale > std::numeric_limits<Float>::digits10 || !is_within(number->units, exact_limit))
        return false;
    const Float quotient = static_cast<Float>(number->units) / static_cast<Float>(json::powers_of_ten[number->scale]);
    if constexpr (std::is_same_v<Float, float4>)
        value = Float4GetDatum(quotient);
    else
        value = Float8GetDatum(quotient);
    return true;
}

bool to_boolean(const Item &scalar, int32 /*typmod*/, Datum &value) {
    value = BoolGetDatum(scalar.kind == Kind::True);
    return scalar.kind == Kind::True || scalar.kind == Kind::False;
}

// Reads the forms of ISO 8601 that mean the same under every DateStyle, from left to right.
class IsoReader {
public:
    explicit IsoReader(const Item &scalar) : rest_(scalar.kind == Kind::String ? scalar.bytes() : "") {}

    bool at_end() const { return rest_.empty(); }

    bool skip(char expected) {
        const bool found = rest_.starts_with(expected);
        rest_.remove_prefix(found ? 1 : 0);
        return found;
    }

    bool read_date(DateADT &date) {
        int year = 0;
        int month = 0;
        int day = 0;
        if (!(read_field(4, 1, 9999, year) && skip('-') && read_field(2, 1, MONTHS_PER_YEAR, month) && skip('-') &&
              read_field(2, 1, day_tab[isleap(year) ? 1 : 0][month - 1], day)))
            return false;
        date = date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
        return true;
    }

    bool read_time(int max_fraction_digits, int64 &microseconds) {
        int second = 0;
        if (!(read_hours_and_minutes(HOURS_PER_DAY - 1, microseconds) && skip(':') &&
              read_field(2, 0, SECS_PER_MINUTE - 1, second)))
            return false;
        microseconds += second * USECS_PER_SEC;
        if (!skip('.'))
            return true;
        int digits = 0;
        for (int digit = 0; digits < max_fraction_digits && read_field(1, 0, 9, digit);)
            microseconds += digit * json::powers_of_ten[MAX_TIMESTAMP_PRECISION - ++digits];
        return digits > 0;
    }

    bool read_zone(int64 &microseconds_east) {
        microseconds_east = 0;
        if (skip('Z'))
            return true;
        const bool west = skip('-');
        if (!((west || skip('+')) && read_hours_and_minutes(MAX_TZDISP_HOUR, microseconds_east)))
            return false;
        microseconds_east *= west ? -1 : 1;
        return true;
    }

private:
    bool read_hours_and_minutes(int max_hour, int64 &microseconds) {
        int hour = 0;
        int minute = 0;
        if (!(read_field(2, 0, max_hour, hour) && skip(':') && read_field(2, 0, MINS_PER_HOUR - 1, minute)))
            return false;
        microseconds = hour * USECS_PER_HOUR + minute * USECS_PER_MINUTE;
        return true;
    }

    bool read_field(size_t width, int min, int max, int &field) {
        if (rest_.size() < width)
            return false;
        field = 0;
        for (const char digit : rest_.substr(0, width)) {
            if (digit < '0' || digit > '9')
                return false;
            field = field * 10 + (digit - '0');
        }
        rest_.remove_prefix(width);
        return field >= min && field <= max;
    }

    std::string_view rest_;
};

bool to_date(const Item &scalar, int32 /*typmod*/, Datum &value) {
    IsoReader reader(scalar);
    DateADT date = 0;
    if (!reader.read_date(date) || !reader.at_end())
        return false;
    value = DateADTGetDatum(date);
    return true;
}

// Type timestamp ignores a zone; timestamptz needs one, since the session's is left to the input function.
template <Oid Type>
bool to_timestamp(const Item &scalar, int32 typmod, Datum &value) {
    constexpr bool zoned = Type == TIMESTAMPTZOID;
    IsoReader reader(scalar);
    DateADT date = 0;
    int64 time = 0;
    int64 zone = 0;
    if (!(reader.read_date(date) && (reader.skip('T') || reader.skip(' ')) &&
          reader.read_time(typmod < 0 ? MAX_TIMESTAMP_PRECISION : typmod, time)))
        return false;
    if ((zoned || !reader.at_end()) && !(reader.read_zone(zone) && reader.at_end()))
        return false;
    value = TimestampGetDatum(date * USECS_PER_DAY + time - (zoned ? zone : 0));
    return true;
}

bool decline(const Item & /*scalar*/, int32 /*typmod*/, Datum & /*value*/) {
    return false;
}

} // namespace

DirectConversion direct_conversion(Oid type) {
    switch (type) {
    case TEXTOID:
    case VARCHAROID:
        return to_text;
    case NUMERICOID:
        return to_numeric;
    case INT2OID:
        return to_integer<int16>;
    case INT4OID:
        return to_integer<int32>;
    case INT8OID:
        return to_integer<int64>;
    case FLOAT4OID:
        return to_float<float4>;
    case FLOAT8OID:
        return to_float<float8>;
    case BOOLOID:
        return to_boolean;
    case DATEOID:
        return to_date;
    case TIMESTAMPOID:
        return to_timestamp<TIMESTAMPOID>;
    case TIMESTAMPTZOID:
        return to_timestamp<TIMESTAMPTZOID>;
    default:
        return decline;
    }
}

} // namespace jsonlake::json_table
