// Which day a document belongs to. Once made, a Calendar may be used on any thread.
#pragma once

#include "pg/postgres.hpp"
#include "json/day.hpp"
#include "json/path.hpp"

#include <optional>
#include <string>
#include <vector>

extern "C" {
#include "utils/jsonpath.h"
}

namespace jsonlake::collection {

class Calendar {
public:
    // Each may be null. Throws, and never longjmps.
    Calendar(JsonPath *date_path, const char *date_format, const char *time_zone);
    Calendar(const Calendar &) = delete;
    Calendar &operator=(const Calendar &) = delete;

    bool has_date_path() const { return path_.has_value(); }

    // Of the current transaction. Only for the backend's own thread.
    json::Day today() const;

    // Needs a date path. Throws if there is no date that can be read.
    template <class Value>
    json::Day day_of(const Value &document) const {
        size_t matches = 0;
        json::Item date{};
        json::follow(document, *path_, [&](const Value &value) { // NOLINT(bugprone-unchecked-optional-access)
            ++matches;
            date = value.item();
        });
        const std::optional<json::Day> day = matches == 1 ? format_.read(date) : std::nullopt;
        if (!day) [[unlikely]]
            throw_unreadable(matches, date);
        return *day;
    }

private:
    [[noreturn]] void throw_unreadable(size_t matches, const json::Item &date) const;

    std::optional<json::Path> path_;
    std::string path_text_;
    std::string pattern_;
    std::vector<json::ZoneOffset> zone_;
    json::DayFormat format_;
};

} // namespace jsonlake::collection
