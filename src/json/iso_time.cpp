#include "json/iso_time.hpp"

#include <algorithm>
#include <chrono>
#include <strings.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

namespace chrono = std::chrono;

constexpr int microsecond_digits = 6;

// PostgreSQL refuses longer texts at some point, and offsets from this hour on.
constexpr int max_sql_fraction_digits = 12;
constexpr int sql_offset_limit_hours = 16;

bool starts_with_digit(std::string_view text) {
    return !text.empty() && static_cast<unsigned>(text.front() - '0') < 10;
}

// Each of these consumes what it matches, and returns whether it did.
bool take(std::string_view &text, char expected) {
    const bool found = text.starts_with(expected);
    text.remove_prefix(found ? 1 : 0);
    return found;
}

bool take_word(std::string_view &text, std::string_view word) {
    const bool found = text.size() >= word.size() && strncasecmp(text.data(), word.data(), word.size()) == 0;
    text.remove_prefix(found ? word.size() : 0);
    return found;
}

bool take_two_digits(std::string_view &text, int max, int &value) {
    if (text.size() < 2 || !starts_with_digit(text) || !starts_with_digit(text.substr(1)))
        return false;
    value = (text[0] - '0') * 10 + (text[1] - '0');
    text.remove_prefix(2);
    return value <= max;
}

bool take_date(std::string_view &text, IsoTime &time) {
    int century = 0;
    int year = 0;
    int month = 0;
    int day = 0;
    if (!(take_two_digits(text, 99, century) && take_two_digits(text, 99, year) && take(text, '-') &&
          take_two_digits(text, 12, month) && take(text, '-') && take_two_digits(text, 31, day)))
        return false;
    const chrono::year_month_day date = chrono::year(century * 100 + year) / month / day;
    time.day = static_cast<Day>((chrono::sys_days(date) - chrono::sys_days(chrono::year{2000} / 1 / 1)).count());
    time.is_sql = century > 0 || year > 0;
    return date.ok();
}

bool take_fraction(std::string_view &text, IsoTime &time) {
    for (; starts_with_digit(text); text.remove_prefix(1))
        if (time.fraction_digits++ < microsecond_digits)
            time.microseconds = time.microseconds * 10 + (text.front() - '0');
    for (int digits = time.fraction_digits; digits < microsecond_digits; ++digits)
        time.microseconds *= 10;
    return time.fraction_digits > 0;
}

bool take_time(std::string_view &text, IsoTime &time) {
    int hour = 0;
    int minute = 0;
    int second = 0;
    if (!(take_two_digits(text, 23, hour) && take(text, ':') && take_two_digits(text, 59, minute)))
        return false;
    if (take(text, ':')) {
        if (!take_two_digits(text, 60, second))
            return false;
        const bool has_comma = take(text, ',');
        if ((has_comma || take(text, '.')) && !take_fraction(text, time))
            return false;
        time.is_sql &= !has_comma && second < 60 && time.fraction_digits <= max_sql_fraction_digits;
    }
    time.has_time = true;
    time.second_of_day = (hour * 60 + minute) * 60 + std::min(second, 59);
    return true;
}

} // namespace

std::optional<int> take_utc_offset(std::string_view &text) {
    const bool west = take(text, '-');
    if (!west && !take(text, '+')) {
        const bool is_utc = take(text, 'Z') || take(text, 'z') || take_word(text, "UTC") || take_word(text, "GMT");
        return is_utc ? std::optional(0) : std::nullopt;
    }
    int hours = 0;
    int minutes = 0;
    if (!take_two_digits(text, 23, hours) ||
        ((take(text, ':') || starts_with_digit(text)) && !take_two_digits(text, 59, minutes)))
        return std::nullopt;
    return (west ? -60 : 60) * (hours * 60 + minutes);
}

std::optional<IsoTime> read_iso_time(std::string_view text) {
    IsoTime time;
    if (!take_date(text, time))
        return std::nullopt;
    if (text.empty())
        return time;
    if (!(take(text, 'T') || take(text, ' ') || take(text, 't')) || !take_time(text, time))
        return std::nullopt;
    take(text, ' ');
    if (text.empty())
        return time;
    time.offset_seconds = take_utc_offset(text);
    if (!time.offset_seconds || !text.empty())
        return std::nullopt;
    time.is_sql &= std::abs(*time.offset_seconds) < sql_offset_limit_hours * 3600;
    return time;
}

// Flattened, so that what only the value needs is not computed for each string of a load.
[[gnu::flatten]] StringForm form_of(std::string_view text) {
    const std::optional<IsoTime> time = read_iso_time(text);
    if (!time || !time->is_sql)
        return StringForm::Text;
    if (!time->has_time)
        return StringForm::Date;
    return time->offset_seconds ? StringForm::ZonedTimestamp : StringForm::Timestamp;
}

} // namespace jsonlake::json
