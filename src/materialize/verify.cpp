// The part of jsonlake.verify that compares a materialized view with its view.
#include "materialize/definition.hpp"
#include "materialize/view_query.hpp"
#include "materialize/volatility.hpp"
#include "pg/catalog.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "executor/tstoreReceiver.h"
#include "funcapi.h"
#include "parser/analyze.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "utils/fmgroids.h"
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
const char *comparison(const Definition &definition, const char *period, const char *left_out) {
    const AttrNumber day = ViewQuery::of(definition.view).day_column();
    return psprintf("SELECT day FROM (SELECT v.%s, 1, hashtextextended((v.*)::text, 0) FROM %s v UNION ALL "
                    "SELECT m.%s, -1, hashtextextended((m.*)::text, 0) FROM %s m) both_sides(day, side, hash) "
                    "WHERE date_trunc(%s, day::timestamp) <> ALL (%s) "
                    "GROUP BY day HAVING sum(side) <> 0 OR sum(side * hash::numeric) <> 0 ORDER BY day",
                    pg::quoted_column_name(definition.view, day), pg::qualified_name(definition.view),
                    pg::quoted_column_name(definition.table, day), pg::qualified_name(definition.table),
                    quote_literal_cstr(period), quote_literal_cstr(left_out));
}

// No lock keeps a schema from being renamed, and its name from being given to another.
void require_same_relations(const Query *query, const Definition &definition) {
    for (const RangeTblEntry *entry : pg::each<RangeTblEntry>(query->rtable)) {
        if (entry->rtekind == RTE_SUBQUERY)
            require_same_relations(entry->subquery, definition);
        else if (OidIsValid(entry->relid) && entry->relid != definition.view && entry->relid != definition.table)
            ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE), errmsg("schema was renamed during verification"));
    }
}

Datum differing_days(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    const std::optional<Definition> definition = lock_definition(PG_GETARG_OID(0));
    if (!definition)
        PG_RETURN_VOID();
    DestReceiver *receiver = CreateTuplestoreDestReceiver();
    SetTuplestoreDestReceiverParams(receiver, castNode(ReturnSetInfo, fcinfo->resultinfo)->setResult,
                                    CurrentMemoryContext, false, nullptr, nullptr);

    // The caller finds the names, as the owner need not for a refresh. The view's functions run as the owner.
    pg::run_as(GetUserId(), [&] {
        fix_settings(definition->settings);
        const char *sql = comparison(*definition, TextDatumGetCString(PG_GETARG_DATUM(1)),
                                     OidOutputFunctionCall(F_ARRAY_OUT, PG_GETARG_DATUM(2)));
        Query *query = parse_analyze_fixedparams(linitial_node(RawStmt, pg_parse_query(sql)), sql, nullptr, 0, nullptr);
        require_same_relations(query, *definition);
        pg::run_as(pg::relation_owner(definition->table), [&] {
            Query *rewritten = linitial_node(Query, pg_rewrite_query(query));
            pg::run_plan(pg_plan_query(rewritten, sql, CURSOR_OPT_PARALLEL_OK, nullptr), sql, receiver);
        });
    });
    PG_RETURN_VOID();
}

} // namespace
} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_differing_days, jsonlake::materialize::differing_days)
