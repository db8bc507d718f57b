#include "json/day.hpp"

#include "error.hpp"

#include <chrono>
#include <strings.h>

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

namespace chrono = std::chrono;

constexpr chrono::sys_days day_zero = chrono::year{2000} / 1 / 1;
constexpr chrono::sys_days first_day = chrono::year{1} / 1 / 1;
constexpr chrono::sys_days last_day = chrono::year{9999} / 12 / 31;

constexpr std::array<std::string_view, 12> month_names{"January",   "February", "March",    "April",
                                                       "May",       "June",     "July",     "August",
                                                       "September", "October",  "November", "December"};
constexpr std::array<std::string_view, 7> weekday_names{"Sunday",   "Monday", "Tuesday", "Wednesday",
                                                        "Thursday", "Friday", "Saturday"};

struct Moment {
    int year = 0;
    int month = 0;
    int day = 0;
    int hour = 0;
    int minute = 0;
    int second = 0;
    std::optional<bool> afternoon;
    std::optional<int> offset_seconds;
};

// Each method consumes what it matches, and returns whether it did.
class Text {
public:
    explicit Text(std::string_view text) : rest_(text) {}

    bool empty() const { return rest_.empty(); }

    bool word(std::string_view expected) {
        const bool found =
            rest_.size() >= expected.size() &&
            (rest_.starts_with(expected) || strncasecmp(rest_.data(), expected.data(), expected.size()) == 0);
        rest_.remove_prefix(found ? expected.size() : 0);
        return found;
    }

    std::string_view byte() {
        const std::string_view first = rest_.substr(0, 1);
        rest_.remove_prefix(first.size());
        return first;
    }

    bool number(int &value, size_t min_digits, size_t max_digits) {
        size_t digits = 0;
        for (value = 0; digits < std::min(max_digits, rest_.size()) && is_digit(rest_[digits]); ++digits)
            value = value * 10 + (rest_[digits] - '0');
        rest_.remove_prefix(digits);
        return digits >= min_digits;
    }

    bool fraction() {
        const size_t before = rest_.size();
        while (at_digit())
            rest_.remove_prefix(1);
        return rest_.size() < before;
    }

    // In full or by its first three letters. `position` counts from 1.
    bool name(std::span<const std::string_view> names, int &position) {
        for (position = 1; position <= std::ssize(names); ++position)
            if (word(names[position - 1]) || word(names[position - 1].substr(0, 3)))
                return true;
        return false;
    }

    bool offset(std::optional<int> &seconds) {
        seconds = take_utc_offset(rest_);
        return seconds.has_value();
    }

private:
    static bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }
    bool at_digit() const { return !rest_.empty() && is_digit(rest_.front()); }

    std::string_view rest_;
};

struct Field {
    std::string_view name;
    bool (*read)(Text &, Moment &);
};

template <int Moment::*Part>
bool read_part(Text &text, Moment &moment) {
    return text.number(moment.*Part, 1, 2);
}

bool read_short_year(Text &text, Moment &moment) {
    const bool read = text.number(moment.year, 2, 2);
    moment.year += moment.year < 70 ? 2000 : 1900;
    return read;
}

bool read_month_name(Text &text, Moment &moment) {
    return text.name(month_names, moment.month);
}

bool read_weekday(Text &text, Moment & /*moment*/) {
    int weekday = 0;
    return text.name(weekday_names, weekday);
}

bool read_meridiem(Text &text, Moment &moment) {
    moment.afternoon = text.word("PM");
    return *moment.afternoon || text.word("AM");
}

bool read_fraction(Text &text, Moment & /*moment*/) {
    return text.fraction();
}

bool read_offset(Text &text, Moment &moment) {
    return text.offset(moment.offset_seconds);
}

// A name comes before any that it starts with.
constexpr auto fields = std::to_array<Field>({
    {"YYYY", [](Text &text, Moment &moment) { return text.number(moment.year, 4, 4); }},
    {"YY", read_short_year},
    {"MONTH", read_month_name},
    {"MON", read_month_name},
    {"MM", read_part<&Moment::month>},
    {"DD", read_part<&Moment::day>},
    {"DAY", read_weekday},
    {"DY", read_weekday},
    {"HH24", read_part<&Moment::hour>},
    {"HH12", read_part<&Moment::hour>},
    {"HH", read_part<&Moment::hour>},
    {"MI", read_part<&Moment::minute>},
    {"SS", read_part<&Moment::second>},
    {"MS", read_fraction},
    {"US", read_fraction},
    {"FF3", read_fraction},
    {"FF6", read_fraction},
    {"AM", read_meridiem},
    {"PM", read_meridiem},
    {"TZH:TZM", read_offset},
    {"TZHTZM", read_offset},
    {"TZH", read_offset},
    {"TZ", read_offset},
    {"OF", read_offset},
});

// Calls the first for each field of a pattern and the second for each other byte, until one returns false.
template <class OnField, class OnLiteral>
bool walk_pattern(Text pattern, OnField &&on_field, OnLiteral &&on_literal) {
    for (bool quoted = false; !pattern.empty();) {
        if (pattern.word("\"")) {
            quoted = !quoted;
            continue;
        }
        const auto *field =
            quoted ? fields.end() : std::ranges::find_if(fields, [&](const Field &f) { return pattern.word(f.name); });
        if (!(field != fields.end() ? on_field(*field) : on_literal(pattern.byte(), quoted)))
            return false;
    }
    return true;
}

std::optional<IsoTime> read_pattern(std::string_view pattern, Text text) {
    Moment moment;
    const bool matches = walk_pattern(
        Text(pattern), [&](const Field &field) { return field.read(text, moment); },
        [&](std::string_view literal, bool /*quoted*/) { return text.word(literal); });
    const chrono::year_month_day date = chrono::year(moment.year) / moment.month / moment.day;
    if (!matches || !text.empty() || !date.ok() || moment.hour > (moment.afternoon ? 12 : 23) || moment.minute > 59 ||
        moment.second > 60)
        return std::nullopt;

    const int hour = moment.afternoon ? moment.hour % 12 + (*moment.afternoon ? 12 : 0) : moment.hour;
    return IsoTime{.day = static_cast<Day>((chrono::sys_days(date) - day_zero).count()),
                   .second_of_day = (hour * 60 + moment.minute) * 60 + std::min(moment.second, 59),
                   .offset_seconds = moment.offset_seconds};
}

bool gives_a_day(std::string_view pattern) {
    int years = 0;
    int months = 0;
    int days = 0;
    const auto note = [&](const Field &field) {
        years += field.name.starts_with("YY");
        months += field.name == "MM" || field.name.starts_with("MON");
        days += field.name == "DD";
        return true;
    };
    // Any other letter is a field that is not known here.
    const auto is_literal = [](std::string_view byte, bool quoted) {
        const int letter = byte.front() | 0x20;
        return quoted || letter == 't' || letter < 'a' || letter > 'z';
    };
    // In HH:mm:ss, as other languages write it, the minutes would be read as a second month.
    return walk_pattern(Text(pattern), note, is_literal) && years == 1 && months == 1 && days == 1;
}

std::optional<Day> to_day(chrono::sys_days day) {
    return day >= first_day && day <= last_day ? std::optional(static_cast<Day>((day - day_zero).count()))
                                               : std::nullopt;
}

std::optional<Decimal> to_number(const Item &value) {
    if (value.kind != Kind::String)
        return as_decimal(value);
    Bytes numeric;
    const bool plain =
        value.size <= max_decimal_text_bytes && value.bytes().find_first_of("eE") == std::string_view::npos;
    return plain && parse_numeric(value.bytes(), numeric) ? to_decimal(numeric.data()) : std::nullopt;
}

} // namespace

DayFormat::DayFormat(std::string_view pattern, std::span<const ZoneOffset> zone) : pattern_(pattern), zone_(zone) {
    constexpr std::array<std::string_view, 4> epochs{"epoch", "epoch_ms", "epoch_us", "epoch_ns"};
    if (const auto *epoch = std::ranges::find(epochs, pattern); epoch != epochs.end())
        epoch_digits_ = 3 * static_cast<int>(epoch - epochs.begin());
    else if (!pattern.empty() && !gives_a_day(pattern))
        throw Error(sqlstate::invalid_parameter_value, fmt::format("invalid date format \"{}\"", pattern),
                    "A format needs one year, one month and one day, and letters that are no field in double quotes.",
                    "Use fields such as DD.MM.YYYY HH24:MI:SS OF, or one of epoch, epoch_ms, epoch_us and epoch_ns.");
}

std::optional<Day> DayFormat::day_of_instant(int64_t unix_seconds) const {
    constexpr int64_t beyond_all_days = int64_t{1} << 40;
    if (unix_seconds > beyond_all_days || unix_seconds < -beyond_all_days)
        return std::nullopt;
    const auto after = std::ranges::upper_bound(zone_.subspan(1), unix_seconds, {}, &ZoneOffset::since);
    return to_day(chrono::floor<chrono::days>(chrono::sys_seconds(chrono::seconds(unix_seconds + after[-1].seconds))));
}

std::optional<Day> DayFormat::read(const Item &value) const {
    const std::optional<Decimal> number = epoch_digits_ || value.kind != Kind::String ? to_number(value) : std::nullopt;
    if (epoch_digits_) {
        if (!number)
            return std::nullopt;
        int64_t seconds = number->units;
        for (int digits = number->scale + *epoch_digits_; digits > 0; --digits)
            seconds = seconds / 10 - (seconds % 10 < 0);
        return day_of_instant(seconds);
    }

    std::array<char, max_decimal_text_bytes> digits; // NOLINT(cppcoreguidelines-pro-type-member-init)
    if (!number && value.kind != Kind::String)
        return std::nullopt;
    const std::string_view text =
        number ? std::string_view(digits.data(), write_text(*number, digits.data())) : value.bytes();
    const std::optional<IsoTime> time = pattern_.empty() ? read_iso_time(text) : read_pattern(pattern_, Text(text));
    return time ? day_of(*time) : std::nullopt;
}

std::optional<Day> DayFormat::day_of(const IsoTime &time) const {
    const chrono::sys_days date = day_zero + chrono::days(time.day);
    if (!time.offset_seconds)
        return to_day(date);
    const chrono::sys_seconds midnight = date;
    return day_of_instant(midnight.time_since_epoch().count() + time.second_of_day - *time.offset_seconds);
}

void require_valid_day(Day day) {
    if (!to_day(day_zero + chrono::days(day)))
        throw Error(sqlstate::datetime_field_overflow, "the day of a document must be in the years 1 to 9999");
}

std::string format_day(Day day) {
    const chrono::year_month_day date = day_zero + chrono::days(day);
    return fmt::format("{:04}-{:02}-{:02}", static_cast<int>(date.year()), static_cast<unsigned>(date.month()),
                       static_cast<unsigned>(date.day()));
}

} // namespace jsonlake::json
