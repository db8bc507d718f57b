// Shortcuts from JSON scalars to the common SQL types.
#pragma once

#include "pg/postgres.hpp"

#include "json/iso_time.hpp"
#include "json/item.hpp"

namespace jsonlake::json_table {

// Sets `value` to what the type's input function would make of the scalar's text, or returns false to leave the
// scalar, valid or not, to that function.
using DirectConversion = bool (*)(const json::Item &scalar, int32 typmod, Datum &value);

// If `is_exact`, it also leaves alone the scalars that are not is_of_type().
DirectConversion direct_conversion(Oid type, bool is_exact);

// Whether `type` is a date or timestamp that takes all strings of this form, and neither drops nor assumes a part.
bool is_time_type_for(json::StringForm form, Oid type);

// False for what the input functions of booleans, dates and timestamps would accept only by changing it.
bool is_of_type(const json::Item &scalar, Oid type);

} // namespace jsonlake::json_table
