#pragma once

#include "pg/memory.hpp"

#include <initializer_list>
#include <optional>

extern "C" {
#include "access/htup_details.h"
#include "funcapi.h"
}

namespace jsonlake::pg {

// The result of a function with OUT parameters.
inline Datum result_row(FunctionCallInfo call, std::initializer_list<std::optional<Datum>> columns) {
    TupleDesc descriptor = nullptr;
    if (get_call_result_type(call, nullptr, &descriptor) != TYPEFUNC_COMPOSITE ||
        descriptor->natts != std::ssize(columns))
        elog(ERROR, "the function's declaration does not match the jsonlake library");
    const std::span<Datum> values = allocate_array<Datum>(columns.size());
    const std::span<bool> nulls = allocate_array<bool>(columns.size());
    for (size_t i = 0; const std::optional<Datum> &column : columns) {
        values[i] = column.value_or(0);
        nulls[i++] = !column;
    }
    return HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(descriptor), values.data(), nulls.data()));
}

} // namespace jsonlake::pg
