// date_trunc, extract and the casts between dates and timestamps. Their results change only every so often, so
// PostgreSQL's own function is called once for each such period, and time zones are its business.
#include "scan/compiler.hpp"

extern "C" {
#include "datatype/timestamp.h"
#include "nodes/nodeFuncs.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::scan {
namespace {

// The years 100 to 9900, in which none of these functions can fail.
constexpr int64 first_day = -693'000;
constexpr int64 last_day = 2'885'000;

// For how long the field stays the same, or zero if it is not a field that dates or timestamps always have.
int64 period_of(std::string_view field, Oid type, bool truncates) {
    const auto is_any = [field](std::initializer_list<std::string_view> names) {
        return std::ranges::any_of(names, [field](std::string_view name) {
            return field.size() == name.size() && pg_strncasecmp(field.data(), name.data(), name.size()) == 0;
        });
    };
    if (is_any({"day", "week", "month", "quarter", "year", "decade", "century"}) ||
        (!truncates && is_any({"dow", "isodow", "doy", "isoyear"})))
        return USECS_PER_DAY;
    if (type == DATEOID)
        return 0;
    return is_any({"hour"})                  ? USECS_PER_HOUR
           : is_any({"minute"})              ? USECS_PER_MINUTE
           : truncates && is_any({"second"}) ? USECS_PER_SEC
                                             : 0;
}

class CalendarKernel final : public Kernel {
public:
    // `field` is zero for a cast.
    CalendarKernel(Kernel *input, Oid input_type, const Call &call, Datum field, int64 period)
        : Kernel(input->stage(), form_of(call.type), {input}), function_(call.function), type_(call.type),
          field_(field), is_date_(input_type == DATEOID), period_(period), memo_(result_.form) {
        periods_.fill(INT64_MIN);
    }

    bool is_free_of_errors() override { return false; }

private:
    void remember(uint32 slot, int64 value) {
        const Datum moment = Int64GetDatum(value);
        const Datum result =
            field_ != 0 ? OidFunctionCall2(function_, field_, moment) : OidFunctionCall1(function_, moment);
        memo_.statuses[slot] = status::present;
        memo_.set_datum(slot, type_, {result, false});
        if (type_ == NUMERICOID)
            pfree(DatumGetPointer(result));
    }

    void compute() override {
        const Vector &in = inputs_[0]->evaluate();
        result_.begin_strict(in, in);
        const int64 per_day = is_date_ ? 1 : USECS_PER_DAY;
        for (uint32 row = 0; row < in.count; ++row) {
            const int64 value = in.integers[row];
            if (in.statuses[row] != status::present || value < first_day * per_day || value > last_day * per_day) {
                result_.set(row, in.statuses[row] != status::present ? in.statuses[row] : status::unusual);
                continue;
            }
            const int64 period = (value - first_day * per_day) / period_;
            const auto slot = static_cast<uint32>(period % max_rows);
            if (std::exchange(periods_[slot], period) != period)
                remember(slot, value);
            result_.copy(row, memo_, slot);
        }
    }

    Oid function_;
    Oid type_;
    Datum field_;
    bool is_date_;
    int64 period_;
    Vector memo_;
    Array<int64> periods_;
};

} // namespace

Kernel *calendar_kernel(Compiler &compiler, const Call &call, Stage &stage) {
    auto *moment = static_cast<Node *>(llast(call.arguments));
    const Oid type = exprType(moment);
    Datum field = 0;
    int64 period = USECS_PER_DAY;

    switch (call.function) {
    case F_DATE_TIMESTAMP:
    case F_DATE_TIMESTAMPTZ:
    case F_TIMESTAMP_DATE:
    case F_TIMESTAMPTZ_DATE:
        break;
    case F_DATE_TRUNC_TEXT_TIMESTAMP:
    case F_DATE_TRUNC_TEXT_TIMESTAMPTZ:
    case F_DATE_PART_TEXT_TIMESTAMP:
    case F_DATE_PART_TEXT_TIMESTAMPTZ:
    case F_EXTRACT_TEXT_DATE:
    case F_EXTRACT_TEXT_TIMESTAMP:
    case F_EXTRACT_TEXT_TIMESTAMPTZ:
        if (!IsA(call.argument(0), Const) || castNode(Const, call.argument(0))->constisnull)
            return nullptr;
        field = castNode(Const, call.argument(0))->constvalue;
        period = period_of(pg::varlena_bytes(field), type, call.type == type);
        break;
    default:
        return nullptr;
    }

    Kernel *input = period != 0 ? compiler.kernel(moment, stage) : nullptr;
    if (input == nullptr)
        return nullptr;
    // A zone's offset may be any number of seconds.
    period = type == DATEOID ? 1 : type == TIMESTAMPTZOID ? USECS_PER_SEC : period;
    return make<CalendarKernel>(input, type, call, field, period);
}

} // namespace jsonlake::scan
