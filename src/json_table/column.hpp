// One column of a JSON_TABLE, or a lone JSON_VALUE: from the values that a path selects to a datum.
//
// All functions here may both raise PostgreSQL errors and throw, so call them under pg::entry, from frames that own
// nothing with a destructor. A result is in the current memory context, or is a DEFAULT that lives with the column.
#pragma once

#include "json_table/compiled_path.hpp"
#include "json_table/conversion.hpp"
#include "json_table/spec.hpp"

namespace jsonlake::json_table {

class Column {
public:
    // `environment`, and what `spec` points to, must last as long as `context`.
    static Column *make(MemoryContext context, const ColumnSpec &spec, const Environment &environment);

    // JSON_VALUE(item, path RETURNING type). They copy the path. The second is the immutable form that returns text.
    static Column *make_value(MemoryContext context, const JsonPath *path, Oid type, int32 typmod);
    static Column *make_text_value(MemoryContext context, const JsonPath *path);

    // For pg::make_owned only.
    Column(const ColumnSpec &spec, const Environment &environment);

    ColumnKind kind() const { return spec_.kind; }
    AttrNumber attribute() const { return spec_.attribute; }
    Oid type() const { return spec_.type; }
    int32 typmod() const { return spec_.typmod; }

    const JsonPath *jsonpath() const { return spec_.path; }

    // Null for an ordinality column, and for a path that is not simple.
    const json::Path *simple_path() const { return path_ && path_->steps() ? &*path_->steps() : nullptr; }

    // False if no document can make it raise an error, so that it may be evaluated for rows that a query never sees.
    bool can_raise() const { return refuses_mismatch() || can_raise_unread(); }

    // The same, apart from a mismatch, which need not be noticed in a column that the query does not read.
    bool can_raise_unread() const;
    bool refuses_mismatch() const { return spec_.mismatch != Mismatch::Ignored; }

    // For a simple path: whether the value is NULL where that fails, selects nothing, or selects several by a [*].
    bool is_null_without_item() const;

    // The value when a strict path failed, unless that is an error.
    NullableDatum on_failure() { return or_on_error(std::nullopt); }

    // The value when the path selected just `scalar`.
    NullableDatum from_scalar(const json::Item &scalar) {
        Datum value = 0;
        if (spec_.kind == ColumnKind::Value && conversion_.convert_directly(scalar, value))
            return {value, false};
        return from_unusual_scalar(scalar);
    }

    // The value when the path selected `items`, which may be none.
    NullableDatum from_items(std::span<const json::JsonbView> items);

    // The value of an ordinality column, which has no other. Rows count from 1.
    NullableDatum from_ordinal(int64 ordinal);

    NullableDatum evaluate(const json::JsonbView &row_item) { return evaluate_from(row_item, row_item, 0); }

    // The same, given that the first `steps_taken` of a simple path select just `reached`.
    NullableDatum evaluate_from(const json::JsonbView &row_item, const json::JsonbView &reached, size_t steps_taken);

private:
    NullableDatum from_unusual_scalar(const json::Item &scalar);
    Converted convert_truth(bool truth);
    Converted convert_json(const json::JsonbView &value);
    NullableDatum or_on_error(Converted value);
    NullableDatum or_mismatch(Converted value, const json::Item &scalar);
    [[noreturn]] void raise_mismatch(const char *detail) const;
    NullableDatum on_empty();
    NullableDatum on_many_items();
    NullableDatum on_container();
    NullableDatum substitute(const Behavior &behavior, const char *clause);
    bool needs_conversion(const Behavior &behavior) const;
    const char *of_column() const;

    ColumnSpec spec_;
    pg::OnBadData on_bad_data_;
    std::optional<CompiledPath> path_;
    Conversion conversion_;
};

} // namespace jsonlake::json_table
