// PostgreSQL's own JSON_TABLE and SQL/JSON query functions, as tables and columns that the scan can evaluate.
#pragma once

#include "json_table/table.hpp"

extern "C" {
#include "nodes/primnodes.h"
}

namespace jsonlake::json_table {

#if PG_VERSION_NUM >= 170000
// These return null for what only core can evaluate: PASSING, and paths or defaults that are no constants.
Column *native_column(MemoryContext context, const JsonExpr *expression);
Table *native_table(MemoryContext context, const TableFunc *call, TupleDesc result);
#endif

} // namespace jsonlake::json_table
