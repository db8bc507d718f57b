#include "guide/statistics.hpp"

#include "pg/guard.hpp"

#include <functional>
#include <numeric>

namespace jsonlake::guide {
namespace {

using json::Decimal;
using json::Kind;
using json::StringForm;

Datum numeric_datum(std::string_view numeric) {
    return PointerGetDatum(std::memcpy(palloc(numeric.size()), numeric.data(), numeric.size()));
}

Datum numeric_datum(Decimal number) {
    std::array<char, json::max_decimal_numeric_bytes> numeric{};
    return numeric_datum({numeric.data(), json::write_numeric(number, numeric.data())});
}

Datum outermost(PGFunction choose, const std::optional<Decimal> &narrow, std::string_view wide) {
    if (!narrow)
        return numeric_datum(wide);
    return wide.empty() ? numeric_datum(*narrow)
                        : DirectFunctionCall2(choose, numeric_datum(*narrow), numeric_datum(wide));
}

} // namespace

Type type_of(Kind kind) {
    constexpr std::array types{Type::Null,   Type::Boolean, Type::Boolean, Type::Number,
                               Type::Number, Type::String,  Type::Object,  Type::Array};
    return types[static_cast<size_t>(kind)];
}

const char *name_of(Type type) {
    constexpr std::array names{"null", "boolean", "number", "string", "object", "array"};
    return names[static_cast<size_t>(type)];
}

void Numbers::add(const json::Item &number) {
    if (const std::optional<Decimal> decimal = json::as_decimal(number))
        add(*decimal, *decimal, decimal->scale, json::approximate(*decimal));
    else
        add_wide(number.bytes());
}

void Numbers::add(Decimal min, Decimal max, uint32 max_scale, double sum) {
    are_bigints_ &= max_scale == 0;
    sum_ += sum;
    if (!min_ || json::compare(min, *min_) < 0)
        min_ = min;
    if (!max_ || json::compare(max, *max_) > 0)
        max_ = max;
}

void Numbers::add_wide(std::string_view numeric) {
    are_bigints_ = false;
    bool is_min = wide_min_.empty();
    bool is_max = is_min;
    pg::call([&] {
        const Datum value = numeric_datum(numeric);
        const auto is = [value](PGFunction comparison, const std::string &bound) {
            return DatumGetBool(DirectFunctionCall2(comparison, value, PointerGetDatum(bound.data())));
        };
        is_min = is_min || is(numeric_lt, wide_min_);
        is_max = is_max || is(numeric_gt, wide_max_);
        sum_ += DatumGetFloat8(DirectFunctionCall1(numeric_float8_no_overflow, value));
        pfree(DatumGetPointer(value));
    });
    if (is_min)
        wide_min_ = numeric;
    if (is_max)
        wide_max_ = numeric;
}

Datum Numbers::min() const {
    return outermost(numeric_smaller, min_, wide_min_);
}

Datum Numbers::max() const {
    return outermost(numeric_larger, max_, wide_max_);
}

void Strings::add(std::string_view text) {
    const std::string_view bound = text.substr(0, segment::max_bound_bytes);
    add(bound, bound, form_ == StringForm::Text ? StringForm::Text : json::form_of(text));
}

void Strings::add(std::string_view min, std::string_view max, StringForm form) {
    if (!form_ || min < min_)
        min_ = min;
    if (!form_ || max > max_)
        max_ = max;
    form_ = json::common_form(form_.value_or(form), form);
}

int64 Statistics::values() const {
    return std::transform_reduce(tallies.begin(), tallies.end(), int64{0}, std::plus(), std::mem_fn(&Tally::values));
}

const char *Statistics::sql_type(Type type) const {
    constexpr std::array string_types{"text", "date", "timestamp", "timestamptz"};
    switch (type) {
    case Type::Boolean:
        return "boolean";
    case Type::Number:
        return numbers.are_bigints() ? "bigint" : "numeric";
    case Type::String:
        return string_types[static_cast<size_t>(strings.form())];
    default:
        return nullptr;
    }
}

} // namespace jsonlake::guide
