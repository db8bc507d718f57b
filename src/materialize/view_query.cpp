#include "materialize/view_query.hpp"

#include "collection/settings.hpp"
#include "pg/catalog.hpp"
#include "pg/list.hpp"
#include "pg/result_row.hpp"
#include "pg/tree.hpp"

#include <algorithm>
#include <array>

extern "C" {
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteManip.h"
#include "tcop/tcopprot.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/typcache.h"
}

namespace jsonlake::materialize {
namespace {

// A range table entry of some level of a query.
struct Place {
    Query *query = nullptr;
    int index = 0;
};

bool is_table(const RangeTblEntry *entry) {
    return entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW;
}

Place find_table(Query *query) {
    for (int index = 1; index <= list_length(query->rtable); ++index) {
        const RangeTblEntry *entry = rt_fetch(index, query->rtable);
        if (is_table(entry))
            return {query, index};
        if (entry->rtekind == RTE_SUBQUERY)
            if (const Place place = find_table(entry->subquery); place.query != nullptr)
                return place;
    }
    return {};
}

// The column of the table that an expression is a plain copy of, if any.
AttrNumber source_column(Query *query, Node *expression) {
    if (expression == nullptr || !IsA(expression, Var))
        return InvalidAttrNumber;
    const Var *variable = castNode(Var, expression);
    if (variable->varlevelsup > 0 || variable->varattno <= 0)
        return InvalidAttrNumber;
    const RangeTblEntry *entry = rt_fetch(variable->varno, query->rtable);
    if (entry->rtekind == RTE_SUBQUERY)
        return source_column(entry->subquery,
                             pg::as_node(get_tle_by_resno(entry->subquery->targetList, variable->varattno)->expr));
    if (entry->rtekind == RTE_JOIN)
        return source_column(query, static_cast<Node *>(list_nth(entry->joinaliasvars, variable->varattno - 1)));
    return is_table(entry) ? variable->varattno : InvalidAttrNumber;
}

// These are only stable because of settings, which a refresh fixes.
bool depends_only_on_settings(Oid function) {
    constexpr auto names = std::to_array<std::string_view>({"array_to_string",
                                                            "concat",
                                                            "concat_ws",
                                                            "date",
                                                            "date_part",
                                                            "date_trunc",
                                                            "extract",
                                                            "format",
                                                            "json_build_array",
                                                            "json_build_object",
                                                            "jsonb_build_array",
                                                            "jsonb_build_object",
                                                            "jsonb_to_record",
                                                            "jsonb_to_recordset",
                                                            "jsonb_populate_record",
                                                            "jsonb_populate_recordset",
                                                            "length",
                                                            "make_timestamptz",
                                                            "time",
                                                            "timestamp",
                                                            "timestamptz",
                                                            "to_char",
                                                            "to_date",
                                                            "to_json",
                                                            "to_jsonb",
                                                            "to_number",
                                                            "to_timestamp"});
    const std::string_view name = get_func_name(function);
    if (function >= FirstNormalObjectId)
        return pg::is_own_function(function, "jsonlake_json_table") ||
               pg::is_own_function(function, "jsonlake_json_value_typed");
    return std::ranges::find(names, name) != names.end() || name.ends_with("_tz");
}

bool may_change(Oid function) {
    return func_volatile(function) != PROVOLATILE_IMMUTABLE && !depends_only_on_settings(function);
}

// Core's stable operators also depend only on the settings that a refresh fixes, but for those of text search.
bool may_change_as_operator(Oid function) {
    return function >= FirstNormalObjectId ? may_change(function)
                                           : function == F_TS_MATCH_TT || function == F_TS_MATCH_TQ;
}

// The name of something in an expression whose value may change with time, or null.
const char *find_changing(Node *node) {
    if (IsA(node, SQLValueFunction))
        return "a function such as CURRENT_DATE";
    // The input and output functions of dates and the like are stable.
    if (IsA(node, CoerceViaIO))
        return nullptr;
    struct Search {
        bool (*test)(Oid);
        Oid function;
    } search{IsA(node, FuncExpr) ? may_change : may_change_as_operator, InvalidOid};
    const auto check = [](Oid function, void *state) {
        auto &own = *static_cast<Search *>(state);
        own.function = function;
        return own.test(function);
    };
    return check_functions_in_node(node, check, &search) ? psprintf("%s()", get_func_name(search.function)) : nullptr;
}

// Compaction changes the system columns, and ALTER TABLE the whole row, without any write that a refresh would follow.
bool reads_unnamed_columns(Node *node, int table_index, Index depth) {
    if (IsA(node, Var)) {
        const Var *variable = castNode(Var, node);
        return variable->varlevelsup == depth && variable->varno == table_index && variable->varattno <= 0;
    }
    return pg::any_child(node, [&](Node *child) {
        return reads_unnamed_columns(child, table_index, IsA(child, Query) ? depth + 1 : depth);
    });
}

Node *compare_day(Var *column, int strategy, json::Day day) {
    const Oid family = lookup_type_cache(DATEOID, TYPECACHE_BTREE_OPFAMILY)->btree_opf;
    Const *bound = makeConst(DATEOID, -1, InvalidOid, sizeof(DateADT), DateADTGetDatum(day), false, true);
    return pg::as_node(make_opclause(get_opfamily_member(family, DATEOID, DATEOID, static_cast<int16>(strategy)),
                                     BOOLOID, false, &column->xpr, &bound->xpr, InvalidOid, InvalidOid));
}

Node *is_at_any(int table_index, Datum tids) {
    ScalarArrayOpExpr *test = makeNode(ScalarArrayOpExpr);
    test->opno = TIDEqualOperator;
    test->opfuncid = get_opcode(TIDEqualOperator);
    test->useOr = true;
    test->args = list_make2(makeVar(table_index, SelfItemPointerAttributeNumber, TIDOID, -1, InvalidOid, 0),
                            makeConst(TIDARRAYOID, -1, InvalidOid, -1, tids, false, false));
    test->location = -1;
    return pg::as_node(test);
}

Datum view_keys(FunctionCallInfo fcinfo) {
    const Oid view = PG_GETARG_OID(0);
    pg::require_privilege(view, ACL_SELECT);
    const ViewQuery query = ViewQuery::of(view);
    return pg::result_row(fcinfo, {ObjectIdGetDatum(query.collection()),
                                   CStringGetTextDatum(get_attname(view, query.id_column(), false)),
                                   CStringGetTextDatum(get_attname(view, query.day_column(), false))});
}

} // namespace

ViewQuery ViewQuery::of(Oid view) {
    ViewQuery result(view);
    const char *sql = psprintf("SELECT * FROM %s", pg::qualified_name(view));
    if (get_rel_relkind(view) != RELKIND_VIEW)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a view", get_rel_name(view)));
    auto *statement = linitial_node(RawStmt, pg_parse_query(sql));
    result.query_ = linitial_node(Query, pg_analyze_and_rewrite_fixedparams(statement, sql, nullptr, 0, nullptr));
    result.inspect(result.query_);
    if (!OidIsValid(result.collection_))
        result.refuse("It reads no collection.");

    Relation collection = table_open(result.collection_, NoLock);
    const collection::Settings *settings = collection::settings_of(collection);
    if (settings == nullptr || !collection::is_partitioned_by_day(collection, settings->day_column))
        result.refuse(psprintf("It reads \"%s\", which is not a collection.", RelationGetRelationName(collection)));
    table_close(collection, NoLock);

    result.columns_ = ExecCleanTypeFromTL(result.query_->targetList);
    result.collection_day_column_ = settings->day_column;
    result.id_column_ = result.find_output(settings->id_column);
    result.day_column_ = result.find_output(settings->day_column);
    return result;
}

void ViewQuery::refuse(const char *reason) const {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot materialize view \"%s\"", get_rel_name(view_)), errdetail_internal("%s", reason),
            errhint("Each row must depend on one document of a collection, and on nothing else."));
    pg_unreachable();
}

void ViewQuery::inspect(Query *query) {
    check_stack_depth();
    if (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL || query->havingQual != nullptr)
        refuse("It groups or aggregates rows.");
    if (query->hasWindowFuncs || query->distinctClause != NIL || query->limitCount != nullptr ||
        query->limitOffset != nullptr)
        refuse("It has a window function, DISTINCT, LIMIT or OFFSET.");
    if (query->setOperations != nullptr || query->cteList != NIL || query->hasSubLinks || query->rowMarks != NIL)
        refuse("It has a set operation, WITH, FOR UPDATE or a subquery outside FROM.");

    for (RangeTblEntry *entry : pg::each<RangeTblEntry>(query->rtable)) {
        if (entry->relkind == RELKIND_VIEW)
            views_ = list_append_unique_oid(views_, entry->relid);
        if (entry->rtekind == RTE_SUBQUERY)
            inspect(entry->subquery);
        if (!is_table(entry))
            continue;
        if (OidIsValid(std::exchange(collection_, entry->relid)))
            refuse("It reads more than one table, or one table twice.");
        if (entry->tablesample != nullptr || !entry->inh || entry->securityQuals != NIL)
            refuse("It reads its table with TABLESAMPLE or ONLY, or under row security.");
    }
    inspect_joins(query, pg::as_node(query->jointree), false);
}

void ViewQuery::inspect_joins(Query *query, Node *join_tree, bool is_nullable) {
    if (IsA(join_tree, FromExpr)) {
        for (Node *item : pg::each<Node>(castNode(FromExpr, join_tree)->fromlist))
            inspect_joins(query, item, is_nullable);
    } else if (IsA(join_tree, JoinExpr)) {
        const JoinExpr *join = castNode(JoinExpr, join_tree);
        inspect_joins(query, join->larg, is_nullable || join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL);
        inspect_joins(query, join->rarg, is_nullable || join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL);
    } else if (is_nullable) {
        const RangeTblEntry *entry = rt_fetch(castNode(RangeTblRef, join_tree)->rtindex, query->rtable);
        if (is_table(entry) || (entry->rtekind == RTE_SUBQUERY && find_table(entry->subquery).query != nullptr))
            refuse("Its table is on the nullable side of an outer join.");
    }
}

AttrNumber ViewQuery::find_output(AttrNumber collection_column) const {
    for (const TargetEntry *output : pg::each<TargetEntry>(query_->targetList))
        if (source_column(query_, pg::as_node(output->expr)) == collection_column)
            return output->resno;
    refuse(psprintf("It does not show the collection's column \"%s\" as it is.",
                    get_attname(collection_, collection_column, false)));
}

void ViewQuery::require_repeatable() const {
    const char *changing = nullptr;
    pg::any_node(pg::as_node(query_), [&](Node *node) { return (changing = find_changing(node)) != nullptr; });
    if (changing != nullptr)
        refuse(psprintf("It calls %s, which is not immutable.", changing));
    if (const auto [level, index] = find_table(query_); reads_unnamed_columns(pg::as_node(level), index, 0))
        refuse("It reads a system column or the whole row of the collection.");
    // Other sessions write to the collection too.
    if (get_rel_persistence(view_) == RELPERSISTENCE_TEMP)
        refuse("It is temporary.");
}

Query *ViewQuery::restricted_to(collection::DayRange days, Datum tids) const {
    Query *query = pg::copy_node(query_);
    const auto [level, index] = find_table(query);
    Var *day = makeVar(index, collection_day_column_, DATEOID, -1, InvalidOid, 0);
    AddQual(level, compare_day(day, BTGreaterEqualStrategyNumber, days.first));
    AddQual(level, compare_day(day, BTLessStrategyNumber, days.end));
    AddQual(level, is_at_any(index, tids));
    return query;
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_view_keys, jsonlake::materialize::view_keys)
