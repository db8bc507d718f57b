// The part of jsonlake.verify that compares a materialized view with its view.
#include "materialize/definition.hpp"
#include "materialize/view_query.hpp"
#include "materialize/volatility.hpp"
#include "pg/catalog.hpp"
#include "pg/guard.hpp"
#include "pg/sql.hpp"

#include <array>

extern "C" {
#include "executor/spi.h"
#include "funcapi.h"
#include "storage/lmgr.h"
#include "utils/tuplestore.h"
}

namespace jsonlake::materialize {
namespace {

// Nothing if it has been dropped. The locks are taken in the order of DROP VIEW ... CASCADE.
std::optional<Definition> lock_definition(Oid table) {
    const std::optional<Definition> definition = definition_of(table);
    if (!definition)
        return std::nullopt;
    pg::require_owner(definition->collection);
    LockRelationOid(definition->view, AccessShareLock);
    LockRelationOid(table, AccessShareLock);
    return definition_of(table);
}

// Sums of hashes, so that neither side is sorted or kept in memory.
const char *comparison(const Definition &definition) {
    const AttrNumber day = ViewQuery::of(definition.view).day_column();
    return psprintf("SELECT day FROM (SELECT v.%s, 1, hashtextextended((v.*)::text, 0) FROM %s v UNION ALL "
                    "SELECT m.%s, -1, hashtextextended((m.*)::text, 0) FROM %s m) both_sides(day, side, hash) "
                    "WHERE date_trunc($1, day::timestamp) <> ALL ($2) "
                    "GROUP BY day HAVING sum(side) <> 0 OR sum(side * hash::numeric) <> 0 ORDER BY day",
                    pg::quoted_column_name(definition.view, day), pg::qualified_name(definition.view),
                    pg::quoted_column_name(definition.table, day), pg::qualified_name(definition.table));
}

Datum differing_days(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    const std::optional<Definition> definition = lock_definition(PG_GETARG_OID(0));
    if (!definition)
        PG_RETURN_VOID();
    std::array<Oid, 2> types{TEXTOID, TIMESTAMPARRAYOID};
    std::array values{PG_GETARG_DATUM(1), PG_GETARG_DATUM(2)};
    // The caller finds the names, as the owner need not for a refresh. The view's functions run as the owner.
    pg::run_as(GetUserId(), [&] {
        fix_settings();
        SPI_connect();
        SPIPlanPtr plan = SPI_prepare(comparison(*definition), types.size(), types.data());
        pg::run_as(pg::relation_owner(definition->table), [&] {
            // Read-only, which keeps the caller's snapshot.
            if (SPI_execute_plan(plan, values.data(), nullptr, true, 0) != SPI_OK_SELECT)
                elog(ERROR, "could not compare a materialized view with its view");
        });
        for (uint64 i = 0; i < SPI_processed; ++i)
            tuplestore_puttuple(castNode(ReturnSetInfo, fcinfo->resultinfo)->setResult, SPI_tuptable->vals[i]);
        SPI_finish();
    });
    PG_RETURN_VOID();
}

} // namespace
} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_differing_days, jsonlake::materialize::differing_days)
