// Running SQL from C++, as the caller or as the owner of a table.
#pragma once

#include "pg/postgres.hpp"

#include <initializer_list>

extern "C" {
#include "nodes/plannodes.h"
#include "tcop/dest.h"
#include "utils/guc.h"
#include "utils/snapshot.h"
}

namespace jsonlake::pg {

struct Argument {
    Oid type;
    Datum value;
};

// Runs a statement and returns its count of rows. With a snapshot, it sees that instead of the transaction's.
uint64 execute(const char *sql, std::initializer_list<Argument> arguments = {}, Snapshot snapshot = nullptr);

// Sends a query's rows, by the active snapshot. Returns the plan that ran, since a hook may have made another.
const PlannedStmt *run_plan(PlannedStmt *plan, const char *text, DestReceiver *receiver);

// Until the end of the enclosing run_as.
void set_locally(const char *setting, const char *value);

// Runs `body` as core runs maintenance: as `role`, unable to change the session, and with a search path that cannot
// be abused. After an error, the abort undoes all that.
template <class Body>
void run_as(Oid role, Body body) {
    Oid caller = InvalidOid;
    int security_context = 0;
    GetUserIdAndSecContext(&caller, &security_context);
    SetUserIdAndSecContext(role, security_context | SECURITY_RESTRICTED_OPERATION);
    const int nest_level = NewGUCNestLevel();
    set_locally("search_path", "pg_catalog, pg_temp");

    body();

    AtEOXact_GUC(false, nest_level);
    SetUserIdAndSecContext(caller, security_context);
}

} // namespace jsonlake::pg
