// The input of jsonlake.table_reference, which gives zero for a table that does not exist.
#include "pg/guard.hpp"

extern "C" {
#include "catalog/namespace.h"
#include "utils/varlena.h"
}

namespace jsonlake::operations {
namespace {

// Unlike regclass it takes no number: that is how a table that was gone is dumped, and it may be another's by now.
Datum table_reference_in(FunctionCallInfo fcinfo) {
    const RangeVar *name = makeRangeVarFromNameList(textToQualifiedNameList(cstring_to_text(PG_GETARG_CSTRING(0))));
    PG_RETURN_OID(RangeVarGetRelid(name, NoLock, true));
}

} // namespace
} // namespace jsonlake::operations

JSONLAKE_SQL_FUNCTION(jsonlake_table_reference_in, jsonlake::operations::table_reference_in)
