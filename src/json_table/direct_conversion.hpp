// Shortcuts from JSON scalars to the common SQL types.
#pragma once

#include "pg/postgres.hpp"

#include "json/item.hpp"

namespace jsonlake::json_table {

// Sets `value` to what the type's input function would make of the scalar's text, or returns false to leave the
// scalar, valid or not, to that function.
using DirectConversion = bool (*)(const json::Item &scalar, int32 typmod, Datum &value);

DirectConversion direct_conversion(Oid type);

} // namespace jsonlake::json_table
