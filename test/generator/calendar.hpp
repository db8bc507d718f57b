// ISO 8601 dates and timestamps.
#pragma once

#include <chrono>
#include <string>

#include <fmt/format.h>

namespace generator {

using Day = std::chrono::sys_days;

constexpr int milliseconds_per_day = 24 * 60 * 60 * 1000;

inline std::string iso_date(Day day) {
    const std::chrono::year_month_day date(day);
    return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                       static_cast<unsigned>(date.day()));
}

inline std::string iso_timestamp(Day day, int millisecond_of_day) {
    const std::chrono::hh_mm_ss time{std::chrono::milliseconds(millisecond_of_day)};
    return fmt::format("{}T{:02}:{:02}:{:02}.{:03}", iso_date(day), time.hours().count(), time.minutes().count(),
                       time.seconds().count(), time.subseconds().count());
}

} // namespace generator
