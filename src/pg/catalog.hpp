// Small questions to the system catalogs.
#pragma once

#include "pg/postgres.hpp"

#include <optional>
#include <string_view>

extern "C" {
#include "nodes/primnodes.h"
#include "utils/acl.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::pg {

// Quoted, and with its schema.
const char *qualified_name(Oid relation);
const char *quoted_column_name(Oid relation, AttrNumber column);

// A column of the catalog's row with this OID, copied. Nothing if it is null or there is no such row.
// With SnapshotSelf it sees what the current command has written.
std::optional<Datum> catalog_value(Oid catalog, Oid object, AttrNumber column, Snapshot snapshot = nullptr);

Oid relation_owner(Oid relation);

void require_owner(Oid relation);
void require_privilege(Oid relation, AclMode privilege);

// Whether the user could name the table in a query and read all its columns. Row security is a question apart.
bool may_select(Oid relation);

// Whether `function` is this C function of the library. Unlike its name, only a superuser can fake that.
bool is_own_function(Oid function, std::string_view symbol);

// The call, if `node` is one of that function.
FuncExpr *as_own_call(Node *node, std::string_view symbol);

// Looks through casts that change no bytes.
Node *without_relabels(Node *node);

} // namespace jsonlake::pg
