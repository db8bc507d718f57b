// PostgreSQL records no dependencies for a function whose body is text, as in PL/pgSQL. So this searches for names.
#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::materialize {

// The OIDs of the functions whose text may refer to this function, operator or type, which may be newer than the
// current command. It may list too many.
List *functions_mentioning(Oid catalog, Oid object);

} // namespace jsonlake::materialize
