#include "collection/calendar.hpp"

#include "error.hpp"
#include "pg/guard.hpp"
#include "pg/simple_path.hpp"

#include <fmt/core.h>

extern "C" {
#include "access/xact.h"
#include "pgtime.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"
}

namespace jsonlake::collection {
namespace {

// PostgreSQL's time zone code cannot run on threads, so its transitions are copied.
std::vector<json::ZoneOffset> read_zone(const char *name) {
    const pg_tz *zone = pg::call([&] { return pg_tzset(name); });
    if (zone == nullptr)
        throw Error(sqlstate::invalid_parameter_value, fmt::format("time zone \"{}\" not recognized", name));

    constexpr pg_time_t year_1800 = -5'364'662'400;
    constexpr pg_time_t year_2200 = 7'258'118'400;
    std::vector<json::ZoneOffset> offsets;
    for (pg_time_t since = year_1800; since < year_2200;) {
        long seconds = 0;
        long next_seconds = 0;
        int is_summer = 0;
        pg_time_t next = 0;
        const int found = pg_next_dst_boundary(&since, &seconds, &is_summer, &next, &next_seconds, &is_summer, zone);
        offsets.push_back({since, static_cast<int32_t>(seconds)});
        since = found > 0 ? next : year_2200;
    }
    return offsets;
}

std::string show(const json::Item &value) {
    std::array<char, json::max_decimal_text_bytes> digits{};
    switch (value.kind) {
    case json::Kind::String:
        return fmt::format("\"{:.60}\"", value.bytes());
    case json::Kind::Decimal:
        return {digits.data(), json::write_text(value.decimal(), digits.data())};
    case json::Kind::Numeric:
        if (const auto number = json::to_decimal(value.data))
            return show(json::Item::of(*number));
        return "a number of many digits";
    case json::Kind::Null:
        return "null";
    case json::Kind::Object:
        return "an object";
    case json::Kind::Array:
        return "an array";
    default:
        return "a boolean";
    }
}

} // namespace

Calendar::Calendar(JsonPath *date_path, const char *date_format, const char *time_zone)
    : pattern_(date_format != nullptr ? date_format : ""), zone_(read_zone(time_zone != nullptr ? time_zone : "UTC")),
      format_(pattern_, zone_) {
    if (date_path == nullptr)
        return;
    path_text_ =
        pg::call([&] { return DatumGetCString(DirectFunctionCall1(jsonpath_out, PointerGetDatum(date_path))); });
    path_ = pg::require_simple_path(date_path, "date_path");
}

json::Day Calendar::today() const {
    return format_.day_of_instant(timestamptz_to_time_t(GetCurrentTransactionStartTimestamp())).value();
}

void Calendar::throw_unreadable(size_t matches, const json::Item &date) const {
    if (matches != 1)
        throw Error(sqlstate::invalid_datetime_format,
                    fmt::format("document has {} at {}", matches == 0 ? "no date" : "several dates", path_text_));
    throw Error(sqlstate::invalid_datetime_format,
                fmt::format("could not read {} at {} as a date", show(date), path_text_),
                pattern_.empty() ? "The collection expects an ISO 8601 date or timestamp in the years 1 to 9999."
                                 : fmt::format("The collection expects the format \"{}\".", pattern_),
                pattern_.empty() ? "For other spellings, create the collection with date_format." : "");
}

} // namespace jsonlake::collection
