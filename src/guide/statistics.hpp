// What is known of the values of one JSON type at one path.
#pragma once

#include "pg/postgres.hpp"
#include "segment/format.hpp"

#include <string>

namespace jsonlake::guide {

enum class Type : uint8_t { Null, Boolean, Number, String, Object, Array };
constexpr size_t type_count = 6;

Type type_of(json::Kind kind);

// As jsonb_typeof has it.
const char *name_of(Type type);

struct DayRange {
    json::Day first = INT32_MAX;
    json::Day last = INT32_MIN;

    void add(DayRange days) { *this = {std::min(first, days.first), std::max(last, days.last)}; }
    bool contains(json::Day day) const { return day >= first && day <= last; }
    bool is_empty() const { return first > last; }
};

class Numbers {
public:
    void add(const json::Item &number);
    void add(json::Decimal min, json::Decimal max, uint32 max_scale, double sum);

    bool are_bigints() const { return are_bigints_; }
    double approximate_sum() const { return sum_; }

    // Numerics in the current memory context. They may longjmp.
    Datum min() const;
    Datum max() const;

private:
    void add_wide(std::string_view numeric);

    bool are_bigints_ = true;
    double sum_ = 0;
    std::optional<json::Decimal> min_;
    std::optional<json::Decimal> max_;
    // Numerics, of those that are no Decimal. Empty if there are none.
    std::string wide_min_;
    std::string wide_max_;
};

class Strings {
public:
    void add(std::string_view text);
    void add(std::string_view min, std::string_view max, json::StringForm form);

    json::StringForm form() const { return form_.value_or(json::StringForm::Text); }

    // Bytewise, and cut to segment::max_bound_bytes, perhaps within a character.
    std::string_view min() const { return min_; }
    std::string_view max() const { return max_; }

private:
    std::optional<json::StringForm> form_;
    std::string min_;
    std::string max_;
};

struct Tally {
    int64 values = 0;
    int64 documents = 0;
    int64 last_document = -1; // the serial number of the last that was counted singly
    DayRange days;
    segment::LengthRange lengths; // of strings and arrays
};

// For all types at one path.
struct Statistics {
    Tally &of(Type type) { return tallies[static_cast<size_t>(type)]; }
    const Tally &of(Type type) const { return tallies[static_cast<size_t>(type)]; }
    bool has(Type type) const { return of(type).values > 0; }

    int64 values() const;

    // The SQL type that fits every value of a scalar type. Null for the other types.
    const char *sql_type(Type type) const;

    std::array<Tally, type_count> tallies;
    Numbers numbers;
    Strings strings;
};

} // namespace jsonlake::guide
