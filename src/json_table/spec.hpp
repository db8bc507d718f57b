// A plain description of a JSON_TABLE, whichever syntax it was written in. All of it is palloc'd.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "utils/jsonpath.h"
}

namespace jsonlake::json_table {

// Apart from Ordinality, a column is a JSON_VALUE, a JSON_QUERY or a JSON_EXISTS of its row's item.
enum class ColumnKind : uint8_t { Ordinality, Value, Query, Exists };

enum class Wrapper : uint8_t { None, Conditional, Unconditional };

// What ERROR ON MISMATCH refuses: scalars that the type does not hold as they are, or also containers and several
// items.
enum class Mismatch : uint8_t { Ignored, OfScalars, OfAny };

// An ON EMPTY or ON ERROR clause.
struct Behavior {
    bool raises = false;
    // Of the column's type or its base type, or else a jsonb that is converted when it is needed. None means NULL.
    const Const *value = nullptr;
};

struct ColumnSpec {
    const char *name = nullptr; // for messages; none outside a table
    AttrNumber attribute = InvalidAttrNumber;
    ColumnKind kind = ColumnKind::Value;
    Oid type = InvalidOid;
    int32 typmod = -1;
    const JsonPath *path = nullptr; // none for Ordinality
    Wrapper wrapper = Wrapper::None;
    bool omit_quotes = false;
    bool truth_as_number = false; // as for Oracle's type number; JSON_TABLE has that for integer only
    bool truth_as_word = false;   // as for Oracle's string types; JSON_TABLE gives "t" and "f"
    Behavior on_empty;
    Behavior on_error;
    Mismatch mismatch = Mismatch::Ignored;
};

// The row path or a NESTED PATH.
struct LevelSpec {
    const JsonPath *path = nullptr;
    List *columns = NIL; // of ColumnSpec
    List *nested = NIL;  // of LevelSpec
};

} // namespace jsonlake::json_table
