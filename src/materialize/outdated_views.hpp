// Rebuilds the materialized views that DDL outdates without any write to their collection.
#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::materialize {

// Call these before the catalogs show it.
void note_defined_function(Oid function);
void note_dropped_table(Oid table);

// Once the statement has done its work.
void rebuild_outdated_views(Node *statement);

// Those of this subtransaction and of later ones.
void forget_outdated_views(SubTransactionId first = InvalidSubTransactionId);

} // namespace jsonlake::materialize
