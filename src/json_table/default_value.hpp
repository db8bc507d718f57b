// The constants of ON EMPTY and ON ERROR clauses.
#pragma once

#include "json_table/spec.hpp"

namespace jsonlake::json_table {

// Parses the text after DEFAULT, which must be a literal, with or without casts.
Node *parse_default(const char *text);

Node *jsonb_constant(const char *json);

// Makes a constant expression the value of a Behavior of `column`.
Const *behavior_value(Node *constant, const ColumnSpec &column);

} // namespace jsonlake::json_table
