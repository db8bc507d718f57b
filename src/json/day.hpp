// Reads the calendar day from a date, a timestamp or an epoch number in a document.
#pragma once

#include "json/iso_time.hpp"
#include "json/item.hpp"

#include <optional>
#include <span>
#include <string>

namespace jsonlake::json {

// From this second of the Unix epoch on, a time zone is this many seconds ahead of UTC.
struct ZoneOffset {
    int64_t since;
    int32_t seconds;
};

class DayFormat {
public:
    // `pattern` is empty for ISO 8601, "epoch" or "epoch_ms", "_us" or "_ns", or made of to_char's fields. `zone` is
    // sorted and not empty. Both must outlive this. Throws if the pattern cannot give a day.
    DayFormat(std::string_view pattern, std::span<const ZoneOffset> zone);

    // An instant is converted to the zone. A value without an offset is in the zone already.
    std::optional<Day> read(const Item &value) const;

    std::optional<Day> day_of_instant(int64_t unix_seconds) const;

private:
    std::optional<Day> day_of(const IsoTime &time) const;

    std::string_view pattern_;
    std::span<const ZoneOffset> zone_;
    std::optional<int> epoch_digits_; // of a fraction of a second
};

// Throws for a day outside the years 1 to 9999.
void require_valid_day(Day day);

// YYYY-MM-DD, for the years 1 to 9999.
std::string format_day(Day day);

} // namespace jsonlake::json
