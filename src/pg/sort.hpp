// A tuplesort for rows of given types, in each type's default order.
#pragma once

#include "pg/postgres.hpp"

#include <span>

extern "C" {
#include "utils/tuplesort.h"
}

namespace jsonlake::pg {

struct SortColumn {
    Oid type;
    Oid collation = InvalidOid;
};

struct Sort {
    Tuplesortstate *state;
    TupleDesc descriptor;
    std::span<const Oid> operators; // one for each key
};

// The first `keys` columns decide the order, with nulls last. All of it lives in the current memory context.
Sort begin_sort(std::span<const SortColumn> columns, int keys, int memory_kb);

} // namespace jsonlake::pg
