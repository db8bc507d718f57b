#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::pg {

// Runs `body` in a memory context that ends with the call, or after an error with the current one.
template <class Body>
void in_scratch_context(Body body) {
    MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "jsonlake scratch", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(scratch);
    body();
    MemoryContextSwitchTo(caller_context);
    MemoryContextDelete(scratch);
}

} // namespace jsonlake::pg
