// Finds the triggers that depend on an object. Those of materialized views name their view and their collection.
#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::materialize {

// The OIDs of those that name this object themselves.
List *triggers_naming(Oid catalog, Oid object);

// Also those that name a view whose query uses this relation, function or type, directly or through others.
List *triggers_using(Oid catalog, Oid object);

} // namespace jsonlake::materialize
