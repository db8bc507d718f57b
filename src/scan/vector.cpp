#include "scan/vector.hpp"

namespace jsonlake::scan {

static_assert(FLOAT8PASSBYVAL, "integers, timestamps and floats are taken for their own datums");

Form form_of(Oid type) {
    switch (type) {
    case BOOLOID:
    case INT2OID:
    case INT4OID:
    case INT8OID:
    case DATEOID:
    case TIMESTAMPOID:
    case TIMESTAMPTZOID:
        return Form::Integer;
    case NUMERICOID:
        return Form::Decimal;
    case FLOAT8OID:
        return Form::Float;
    case TEXTOID:
    case VARCHAROID:
        return Form::Text;
    default:
        return Form::None;
    }
}

int64 max_integer(Oid type) {
    return type == INT2OID ? INT16_MAX : type == INT4OID ? INT32_MAX : type == INT8OID ? INT64_MAX : 0;
}

int64 to_integer(Oid type, Datum datum) {
    switch (type) {
    case BOOLOID:
        return DatumGetBool(datum) ? 1 : 0;
    case INT2OID:
        return DatumGetInt16(datum);
    case INT4OID:
    case DATEOID:
        return DatumGetInt32(datum);
    default:
        return DatumGetInt64(datum);
    }
}

Vector::Vector(Form of) : form(of), scales{} {
    if (form == Form::Text)
        texts = std::make_unique<std::string_view[]>(max_rows);
}

void Vector::begin_strict(const Vector &a, const Vector &b) {
    begin(a.count);
    if (a.all_present && b.all_present)
        return;
    all_present = false;
    for (uint32 row = 0; row < count; ++row)
        statuses[row] = a.statuses[row] | b.statuses[row];
}

void Vector::copy(uint32 row, const Vector &from, uint32 from_row) {
    if (from.statuses[from_row] != status::present)
        set(row, from.statuses[from_row]);
    else if (form == Form::Text)
        texts[row] = from.text(from_row);
    else
        set(row, from.decimal(from_row));
}

void Vector::set_datum(uint32 row, Oid type, NullableDatum datum) {
    if (datum.isnull)
        return set(row, status::null);
    if (form == Form::Integer || form == Form::Float) {
        integers[row] = to_integer(type, datum.value);
        return;
    }
    const char *bytes = DatumGetPointer(datum.value);
    const bool is_plain = form != Form::None && !VARATT_IS_EXTERNAL(bytes) && !VARATT_IS_COMPRESSED(bytes);
    if (is_plain && form == Form::Text)
        texts[row] = {VARDATA_ANY(bytes), VARSIZE_ANY_EXHDR(bytes)};
    else if (const auto number = is_plain ? json::to_decimal(bytes) : std::nullopt)
        set(row, *number);
    else
        set(row, status::unusual);
}

Datum Vector::datum(uint32 row, json::Bytes &scratch) const {
    if (form == Form::Decimal) {
        scratch.reserve(json::max_decimal_numeric_bytes);
        json::write_numeric(decimal(row), scratch.data());
    } else if (form == Form::Text) {
        const std::string_view bytes = text(row);
        scratch.resize(VARHDRSZ);
        scratch.append(bytes);
        SET_VARSIZE(scratch.data(), scratch.size());
    } else {
        return Int64GetDatum(integers[row]);
    }
    return PointerGetDatum(scratch.data());
}

} // namespace jsonlake::scan
