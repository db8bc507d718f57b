#include "json_table/direct_conversion.hpp"

#include "json_table/rounding.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "utils/date.h"
#include "utils/timestamp.h"
}

namespace jsonlake::json_table {
namespace {

using json::Decimal;
using json::Item;
using json::Kind;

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

bool to_numeric(const Item &scalar, int32 typmod, Datum &value) {
    if (scalar.kind == Kind::Numeric && typmod < VARHDRSZ) {
        value = PointerGetDatum(std::memcpy(palloc(scalar.size), scalar.data, scalar.size));
        return true;
    }
    std::optional<Decimal> number = json::as_decimal(scalar);
    if (!number || !apply_typmod(*number, typmod))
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

template <class Float, Datum (*ToDatum)(Float)>
bool to_float(const Item &scalar, int32 /*typmod*/, Datum &value) {
    const std::optional<Decimal> number = json::as_decimal(scalar);
    const std::optional<Float> real = number ? json::to_float<Float>(*number) : std::nullopt;
    value = ToDatum(real.value_or(0));
    return real.has_value();
}

bool to_boolean(const Item &scalar, int32 /*typmod*/, Datum &value) {
    value = BoolGetDatum(scalar.kind == Kind::True);
    return scalar.kind == Kind::True || scalar.kind == Kind::False;
}

std::optional<json::IsoTime> sql_time(const Item &scalar) {
    const auto time = scalar.kind == Kind::String ? json::read_iso_time(scalar.bytes()) : std::nullopt;
    return time && time->is_sql ? time : std::nullopt;
}

bool to_date(const Item &scalar, int32 /*typmod*/, Datum &value) {
    const std::optional<json::IsoTime> time = sql_time(scalar);
    if (!time || time->has_time)
        return false;
    value = DateADTGetDatum(time->day);
    return true;
}

// Type timestamp ignores a zone; timestamptz needs one, since the session's is left to the input function.
template <Oid Type, bool IsExact = false>
bool to_timestamp(const Item &scalar, int32 typmod, Datum &value) {
    constexpr bool zoned = Type == TIMESTAMPTZOID;
    const std::optional<json::IsoTime> time = sql_time(scalar);
    if (!time || time->fraction_digits > (typmod < 0 ? MAX_TIMESTAMP_PRECISION : typmod) ||
        ((zoned || IsExact) && time->offset_seconds.has_value() != zoned))
        return false;
    const int seconds = time->second_of_day - (zoned ? time->offset_seconds.value_or(0) : 0);
    value = TimestampGetDatum(time->day * USECS_PER_DAY + seconds * USECS_PER_SEC + time->microseconds);
    return true;
}

bool decline(const Item & /*scalar*/, int32 /*typmod*/, Datum & /*value*/) {
    return false;
}

} // namespace

DirectConversion direct_conversion(Oid type, bool is_exact) {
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
        return to_float<float4, Float4GetDatum>;
    case FLOAT8OID:
        return to_float<float8, Float8GetDatum>;
    case BOOLOID:
        return to_boolean;
    case DATEOID:
        return to_date;
    case TIMESTAMPOID:
        return is_exact ? to_timestamp<TIMESTAMPOID, true> : to_timestamp<TIMESTAMPOID>;
    case TIMESTAMPTZOID:
        return to_timestamp<TIMESTAMPTZOID>;
    default:
        return decline;
    }
}

bool is_time_type_for(json::StringForm form, Oid type) {
    using json::StringForm;
    return (type == DATEOID && form == StringForm::Date) ||
           (type == TIMESTAMPOID && (form == StringForm::Date || form == StringForm::Timestamp)) ||
           (type == TIMESTAMPTZOID && form == StringForm::ZonedTimestamp);
}

bool is_of_type(const Item &scalar, Oid type) {
    if (type == DATEOID || type == TIMESTAMPOID || type == TIMESTAMPTZOID)
        return scalar.kind == Kind::String && is_time_type_for(json::form_of(scalar.bytes()), type);
    return type != BOOLOID || scalar.kind == Kind::True || scalar.kind == Kind::False;
}

} // namespace jsonlake::json_table
