// The changes that views refreshed on commit have yet to follow. It holds ids, which outlast a compaction. Those of a
// subtransaction that aborts can stay, since reconciling an unchanged document does nothing.
#pragma once

#include "pg/postgres.hpp"
#include "json/day.hpp"

namespace jsonlake::materialize {

// `ids` is a text[].
void add_to_backlog(Oid collection, json::Day day, Datum ids, int64 changes);

void apply_backlog();

// At the end of the transaction.
void clear_backlog();

} // namespace jsonlake::materialize
