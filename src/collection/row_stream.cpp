#include "collection/row_stream.hpp"

#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/htup_details.h"
#include "funcapi.h"
#include "rewrite/rewriteDefine.h"
}

namespace jsonlake::collection {
namespace {

struct Insertion {
    Relation table;
    RowStream *rows;
    std::span<Datum> values;
    std::span<bool> nulls;
};

// Until the statement's first call takes it.
Insertion *offered = nullptr;

// In a target list, where rows are produced one at a time and not gathered first.
Datum streamed_rows(FunctionCallInfo fcinfo) {
    if (SRF_IS_FIRSTCALL()) {
        if (offered == nullptr || get_fn_expr_rettype(fcinfo->flinfo) != offered->table->rd_rel->reltype)
            ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                    errmsg("jsonlake.streamed_rows() is only for jsonlake's own use"));
        SRF_FIRSTCALL_INIT()->user_fctx = std::exchange(offered, nullptr);
    }
    FuncCallContext *call = SRF_PERCALL_SETUP();
    const Insertion &insertion = *static_cast<Insertion *>(call->user_fctx);
    if (!insertion.rows->next(insertion.values.data(), insertion.nulls.data()))
        SRF_RETURN_DONE(call);
    HeapTuple row = heap_form_tuple(RelationGetDescr(insertion.table), insertion.values.data(), insertion.nulls.data());
    SRF_RETURN_NEXT(call, HeapTupleGetDatum(row));
}

// Each action of a rule would read the rows again.
void refuse_insert_rules(Relation table) {
    if (table->rd_rules == nullptr)
        return;
    for (const RewriteRule *rule : std::span(table->rd_rules->rules, table->rd_rules->numLocks))
        if (rule->event == CMD_INSERT && rule->enabled != RULE_DISABLED)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot copy or load into \"%s\" because it has a rule on INSERT",
                           RelationGetRelationName(table)),
                    errhint("Use a trigger in place of the rule, or disable the rule."));
}

} // namespace

uint64 insert_stream(Relation table, const List *columns, RowStream &rows, const char *conflict_clause) {
    refuse_insert_rules(table);
    StringInfo names = makeStringInfo();
    StringInfo fields = makeStringInfo();
    for (int i = 0; i < list_length(columns); ++i) {
        const char *name =
            pg::quoted_column_name(RelationGetRelid(table), static_cast<AttrNumber>(list_nth_int(columns, i)));
        appendStringInfo(names, "%s%s", i > 0 ? ", " : "", name);
        appendStringInfo(fields, "%s(r).%s", i > 0 ? ", " : "", name);
    }
    const char *target = pg::qualified_name(RelationGetRelid(table));
    const char *sql = psprintf(
        "INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM (SELECT jsonlake.streamed_rows(NULL::%s)) s(r)%s%s",
        target, names->data, fields->data, target, *conflict_clause != '\0' ? " " : "", conflict_clause);

    const int count = RelationGetNumberOfAttributes(table);
    Insertion insertion{table, &rows, pg::allocate_array<Datum>(count), pg::allocate_array<bool>(count)};
    Insertion *const outer = std::exchange(offered, &insertion);
    volatile uint64 inserted = 0;
    PG_TRY();
    { inserted = pg::execute(sql); }
    PG_FINALLY();
    { offered = outer; }
    PG_END_TRY();
    return inserted;
}

} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_streamed_rows, jsonlake::collection::streamed_rows)
