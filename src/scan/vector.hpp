// The values of one expression for a batch of rows.
#pragma once

#include "pg/postgres.hpp"
#include "json/item.hpp"

#include <memory>
#include <span>

namespace jsonlake::scan {

constexpr uint32 max_rows = 1024;

template <class T>
using Array = std::array<T, max_rows>;

// How the values of a type are held. Integer also serves booleans, dates and timestamps.
enum class Form : uint8_t { None, Integer, Decimal, Float, Text };

Form form_of(Oid type);

// A kernel never raises an error and never approximates. Where it cannot give the value, because that is too wide, or
// would be an error, or is of a rare kind, it says "unusual", and the row goes to PostgreSQL's executor if and when it
// is needed. These are bits, so that a strict function's status is that of its arguments together.
namespace status {
constexpr uint8 present = 0;
constexpr uint8 null = 1;
constexpr uint8 unusual = 2;
} // namespace status

struct Dictionary {
    std::span<const std::string_view> entries;
    uint64 serial = 0; // differs between segments
};

struct Vector {
    explicit Vector(Form of);

    bool is_coded() const { return !dictionary.entries.empty(); }
    bool is_true(uint32 row) const { return statuses[row] == status::present && integers[row] != 0; }
    bool is_unusual(uint32 row) const { return statuses[row] >= status::unusual; }

    json::Decimal decimal(uint32 row) const { return {integers[row], scales[row]}; }
    // Other forms leave their scales unset. A mask keeps the choice out of a loop.
    uint8 scale_mask() const { return form == Form::Decimal ? json::Decimal::max_scale : 0; }
    json::Decimal number(uint32 row) const { return {integers[row], scales[row] & scale_mask()}; }
    double real(uint32 row) const { return std::bit_cast<double>(integers[row]); }
    std::string_view text(uint32 row) const { return is_coded() ? dictionary.entries[integers[row]] : texts[row]; }

    // Starts a batch in which all rows are present, until set() says otherwise.
    void begin(uint32 rows) {
        if (!std::exchange(all_present, true))
            statuses.fill(status::present);
        count = rows;
        dictionary = {};
    }

    // The same, with the statuses of the arguments of a strict function.
    void begin_strict(const Vector &a, const Vector &b);

    // Leaves a value that is safe to compute with.
    void set(uint32 row, uint8 special) {
        all_present = false;
        statuses[row] |= special;
        integers[row] = scales[row] = 0;
        if (form == Form::Text)
            texts[row] = {};
    }
    void set(uint32 row, json::Decimal number) {
        integers[row] = number.units;
        scales[row] = static_cast<uint8>(number.scale);
    }

    // `from` has the same form, and this is not coded.
    void copy(uint32 row, const Vector &from, uint32 from_row);

    // Keeps a pointer to text.
    void set_datum(uint32 row, Oid type, NullableDatum datum);

    // Of a row that is present. A value that is passed by reference is built in `scratch`.
    Datum datum(uint32 row, json::Bytes &scratch) const;

    Form form;
    uint32 count = 0;
    bool all_present = false;
    Dictionary dictionary;
    Array<uint8> statuses;
    Array<uint8> scales;
    Array<int64> integers; // also a decimal's units, a float's bits and a dictionary's codes
    std::unique_ptr<std::string_view[]> texts;
};

// Zero unless the type is smallint, integer or bigint.
int64 max_integer(Oid type);

// The integer that a datum of the Integer form stands for.
int64 to_integer(Oid type, Datum datum);

} // namespace jsonlake::scan
