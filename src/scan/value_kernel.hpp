// Kernels that read the values at a path.
#pragma once

#include "json_table/column.hpp"
#include "scan/kernel.hpp"
#include "scan/locator.hpp"

namespace jsonlake::scan {

// How JSON scalars become values of a type.
struct Reading {
    enum class Rule : uint8_t {
        Text,   // the type's input function on the text that ->> gives, as in casts of that and in records
        Column, // JSON_VALUE
        Cast,   // a cast from jsonb
    };

    Rule rule;
    Oid type;
    int32 typmod = -1;
    bool may_raise = true;       // for a value that does not convert
    bool missing_is_null = true; // or else it is an error or has a default
    bool is_exact = false;       // as for json_table::direct_conversion
};

// Null for a type that has no vector form.
Kernel *value_kernel(Locator &locator, const Reading &reading);

// Converts by Rule::Text.
Kernel *parse_kernel(Kernel *text, Oid type);

// These are null where the place has no value.
Kernel *has_key_kernel(Locator &place, std::string_view key);
Kernel *array_length_kernel(Locator &place);
Kernel *contains_kernel(Locator &place, const json::JsonbView &pattern);

// IS NOT NULL of the place's jsonb.
Kernel *has_value_kernel(Locator &place);

} // namespace jsonlake::scan
