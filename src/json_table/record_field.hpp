// Converts a JSON value as jsonb_to_record does a member.
#pragma once

#include "pg/postgres.hpp"

#include "json/jsonb_view.hpp"

namespace jsonlake::json_table {

class RecordField {
public:
    // In the current memory context.
    static RecordField *make(Oid type, int32 typmod);

    NullableDatum convert(const json::JsonbView &value);

private:
    FmgrInfo populate_record_;
    Datum empty_record_; // its one field has the type
    bool is_varlena_;
};

} // namespace jsonlake::json_table
