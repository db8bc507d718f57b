// The history of loads: their starts, their ends and their rejects.
#pragma once

#include "load/pipeline.hpp"
#include "pg/catalog.hpp"
#include "pg/sql.hpp"

#include <optional>

extern "C" {
#include "datatype/timestamp.h"
}

namespace jsonlake::load {

// Whose a load's records are.
struct LoadIdentity {
    int64 id;
    Oid collection;
    Name role;
    std::optional<json::Day> source_date;
};

struct Totals {
    uint64 files;
    uint64 skipped_files;
    uint64 documents;
    uint64 rejected;
    uint64 bytes;
};

// One of the extension's own tables.
Oid record_table(const char *name);

// Runs `body` with the right to change those tables.
template <class Body>
void as_extension(Body body) {
    pg::run_as(pg::relation_owner(record_table("ledger")), [&] {
        pg::set_locally("jit", "off");
        body();
    });
}

uint64 execute_as_extension(const char *sql, std::initializer_list<pg::Argument> arguments,
                            Snapshot snapshot = nullptr);

// The start and a failure are seen at once, and stay whatever becomes of the transaction.
LoadIdentity record_start(Oid collection, const char *location, std::optional<json::Day> source_date,
                          TimestampTz started);
void record_failure(const LoadIdentity &load, const ErrorData &error);

void record_success(const LoadIdentity &load, const Totals &totals, bool is_dry_run);
void record_reject(const LoadIdentity &load, const Reject &reject);

// Whether the current user may see the records of a load by this role.
bool may_see_load(Oid collection, const char *role);

} // namespace jsonlake::load
