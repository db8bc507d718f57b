// Turns JSON values into SQL values, arrays and rows among them, with the code behind jsonb_populate_record.
#pragma once

#include "json_table/record_field.hpp"
#include "pg/soft_input.hpp"

#include "json/jsonb_view.hpp"

namespace jsonlake::json_table {

class Populator {
public:
    // In the current memory context.
    static Populator *make(Oid type, int32 typmod);

    std::optional<Datum> populate(const json::JsonbView &value, pg::OnBadData on_bad_data);

private:
    Oid type_;
#if PG_VERSION_NUM >= 170000
    int32 typmod_;
    MemoryContext context_;
    void *cache_;
#else
    RecordField *field_;
    pg::Recovery recovery_;
#endif
};

} // namespace jsonlake::json_table
