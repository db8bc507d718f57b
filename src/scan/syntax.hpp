// Recognises the ways to write a path, and the functions that turn an array into rows. The planner and the executor
// both go by this.
#pragma once

#include "json_table/table.hpp"
#include "json/path.hpp"

extern "C" {
#include "nodes/parsenodes.h"
}

namespace jsonlake::scan {

// An expression that reads one place in a jsonb column, and does no more with it than can be done in place.
struct Access {
    enum class Use : uint8_t {
        Jsonb,       // the column itself, ->, #> and subscripts
        Text,        // ->> and #>>
        Column,      // json_value, JSON_VALUE, JSON_QUERY and JSON_EXISTS
        HasKey,      // ?
        Contains,    // @>
        ArrayLength, // jsonb_array_length
    };

    Use use;
    Var *root;
    json::Path *steps;          // they select one value or none
    Datum operand;              // HasKey and Contains
    json_table::Column *column; // Column, to be applied to that value

    bool can_raise() const { return use == Use::ArrayLength || (use == Use::Column && column->can_raise()); }
};

// What it returns lives in the current memory context.
std::optional<Access> parse_access(Node *expression);

// A function in FROM that gives a row for each item at a path.
struct Unnesting {
    enum class Kind : uint8_t {
        Table,        // json_table and JSON_TABLE
        Elements,     // jsonb_array_elements
        ElementsText, // jsonb_array_elements_text
        Record,       // jsonb_to_record
        Recordset,    // jsonb_to_recordset
    };

    static bool gives_records(Kind of) { return of == Kind::Record || of == Kind::Recordset; }

    Kind kind;
    Access source;
    TupleDesc columns;        // Table, Record and Recordset
    json_table::Table *table; // Table
};

// `call` is a RangeTblFunction or a TableFunc.
std::optional<Unnesting> parse_unnesting(Node *call);

// Whether two evaluations for one row may differ.
bool varies_by_itself(Node *expression);

// Such as $1::integer, or a subquery that runs when its value is first needed.
bool has_fallible_constant(Node *node);

// Whether a row's values decide if such a constant is evaluated, as in an arm of CASE.
bool chooses_fallible_constant(Node *node);

// Looks through placeholders, and casts that change no bytes.
Node *bare(Node *expression);

} // namespace jsonlake::scan
