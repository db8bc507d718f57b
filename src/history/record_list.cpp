// The aggregate collect_records: an array_agg of records that can run in parallel, which core's cannot. Its state is
// the array itself, and so is the form in which workers hand that over.
#include "pg/memory.hpp"

#include <cstring>

extern "C" {
#include "lib/stringinfo.h"
#include "utils/array.h"
}

namespace jsonlake::history {
namespace {

constexpr int header_bytes = ARR_OVERHEAD_NONULLS(1);

ArrayType *array_in(StringInfo list) {
    return reinterpret_cast<ArrayType *>(list->data);
}

// The state in the first argument, which is made if it is null.
StringInfo state_of(FunctionCallInfo fcinfo) {
    if (!PG_ARGISNULL(0))
        return reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
    MemoryContext group_context = nullptr;
    if (AggCheckCallContext(fcinfo, &group_context) == 0)
        elog(ERROR, "collect_records called in non-aggregate context");
    MemoryContext caller_context = MemoryContextSwitchTo(group_context);
    StringInfo list = makeStringInfo();
    MemoryContextSwitchTo(caller_context);

    ArrayType *array = array_in(list);
    *array = {.ndim = 1, .dataoffset = 0, .elemtype = RECORDOID};
    ARR_DIMS(array)[0] = 0;
    ARR_LBOUND(array)[0] = 1;
    SET_VARSIZE(array, list->len = header_bytes);
    return list;
}

// Returns the room for so many more records.
char *extend(StringInfo list, int records, size_t bytes) {
    enlargeStringInfo(list, static_cast<int>(bytes));
    ARR_DIMS(array_in(list))[0] += records;
    list->len += static_cast<int>(bytes);
    SET_VARSIZE(list->data, list->len);
    return list->data + list->len - bytes;
}

Datum add_record(FunctionCallInfo fcinfo) {
    StringInfo list = state_of(fcinfo);
    if (!PG_ARGISNULL(1)) {
        const std::string_view record = pg::varlena_bytes(PG_GETARG_DATUM(1));
        const size_t padded_bytes = DOUBLEALIGN(VARHDRSZ + record.size());
        char *element = extend(list, 1, padded_bytes);
        std::memset(element + padded_bytes - ALIGNOF_DOUBLE, 0, ALIGNOF_DOUBLE);
        SET_VARSIZE(element, VARHDRSZ + record.size());
        record.copy(VARDATA(element), record.size());
    }
    PG_RETURN_POINTER(list);
}

Datum add_records(FunctionCallInfo fcinfo) {
    StringInfo list = state_of(fcinfo);
    if (!PG_ARGISNULL(1)) {
        const ArrayType *other = array_in(reinterpret_cast<StringInfo>(PG_GETARG_POINTER(1)));
        const size_t bytes = VARSIZE(other) - header_bytes;
        std::memcpy(extend(list, ARR_DIMS(other)[0], bytes), ARR_DATA_PTR(other), bytes);
    }
    PG_RETURN_POINTER(list);
}

Datum record_array(FunctionCallInfo fcinfo) {
    PG_RETURN_ARRAYTYPE_P(array_in(state_of(fcinfo)));
}

// Only add_records sees this state, and does not change it.
Datum received_records(FunctionCallInfo fcinfo) {
    StringInfo list = pg::allocate_array<StringInfoData>(1).data();
    list->data = reinterpret_cast<char *>(PG_GETARG_BYTEA_P(0));
    PG_RETURN_POINTER(list);
}

} // namespace
} // namespace jsonlake::history

JSONLAKE_SQL_FUNCTION(jsonlake_add_record, jsonlake::history::add_record)
JSONLAKE_SQL_FUNCTION(jsonlake_add_records, jsonlake::history::add_records)
JSONLAKE_SQL_FUNCTION(jsonlake_record_array, jsonlake::history::record_array)
JSONLAKE_SQL_FUNCTION(jsonlake_received_records, jsonlake::history::received_records)
