// Dates and timestamps in ISO 8601.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

namespace jsonlake::json {

// Days since 2000-01-01, as PostgreSQL's date counts them.
using Day = int32_t;

struct IsoTime {
    Day day = 0;
    bool has_time = false;
    int second_of_day = 0; // a leap second counts as the one before it
    int microseconds = 0;  // cut, not rounded
    int fraction_digits = 0;
    std::optional<int> offset_seconds;
    // Whether PostgreSQL's input functions accept this spelling, and read these fields from it under every DateStyle.
    bool is_sql = true;
};

// YYYY-MM-DD, perhaps followed by a time and an offset from UTC.
std::optional<IsoTime> read_iso_time(std::string_view text);

// Consumes Z, UTC, GMT, +HH, +HHMM or +HH:MM from the start of `text`, and returns the seconds east of UTC.
std::optional<int> take_utc_offset(std::string_view &text);

// What a string can be read as. The numbers are stored.
enum class StringForm : uint8_t { Text = 0, Date = 1, Timestamp = 2, ZonedTimestamp = 3 };

StringForm form_of(std::string_view text);

// The form that strings of both forms have. A time without an offset is no instant.
constexpr StringForm common_form(StringForm a, StringForm b) {
    const auto is_local = [](StringForm form) { return form == StringForm::Date || form == StringForm::Timestamp; };
    if (a == b)
        return a;
    return is_local(a) && is_local(b) ? StringForm::Timestamp : StringForm::Text;
}

} // namespace jsonlake::json
