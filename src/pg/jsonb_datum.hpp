// Between jsonb datums and views of their values. Results are in the current memory context.
#pragma once

#include "pg/memory.hpp"

#include "json/jsonb_view.hpp"

namespace jsonlake::pg {

inline json::JsonbView jsonb_view(Datum jsonb) {
    return json::JsonbView(pg::varlena_bytes(jsonb));
}

Datum jsonb_datum(const json::Item &scalar);
Datum jsonb_datum(const json::JsonbView &value);
Datum jsonb_array_datum(std::span<const json::JsonbView> elements);
Datum jsonb_object_datum(std::string_view key, const json::JsonbView &value);

} // namespace jsonlake::pg
