#include "pg/sort.hpp"

#include "pg/memory.hpp"

extern "C" {
#include "utils/typcache.h"
}

namespace jsonlake::pg {

Sort begin_sort(std::span<const SortColumn> columns, int keys, int memory_kb) {
    const int count = static_cast<int>(columns.size());
    TupleDesc descriptor = CreateTemplateTupleDesc(count);
    for (int i = 0; i < count; ++i)
        TupleDescInitEntry(descriptor, static_cast<AttrNumber>(i + 1), nullptr, columns[i].type, -1, 0);

    const std::span<AttrNumber> numbers = allocate_array<AttrNumber>(keys);
    const std::span<Oid> operators = allocate_array<Oid>(keys);
    const std::span<Oid> collations = allocate_array<Oid>(keys);
    for (int i = 0; i < keys; ++i) {
        numbers[i] = static_cast<AttrNumber>(i + 1);
        operators[i] = lookup_type_cache(columns[i].type, TYPECACHE_LT_OPR)->lt_opr;
        collations[i] = columns[i].collation;
    }
    return {tuplesort_begin_heap(descriptor, keys, numbers.data(), operators.data(), collations.data(),
                                 allocate_array<bool>(keys).data(), memory_kb, nullptr, TUPLESORT_NONE),
            descriptor, operators};
}

} // namespace jsonlake::pg
