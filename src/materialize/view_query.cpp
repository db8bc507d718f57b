#include "materialize/view_query.hpp"

#include "collection/settings.hpp"
#include "materialize/volatility.hpp"
#include "pg/catalog.hpp"
#include "pg/list.hpp"
#include "pg/result_row.hpp"
#include "pg/tree.hpp"

extern "C" {
#include "access/sysattr.h"
#include "access/table.h"
#include "catalog/pg_operator.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "parser/parse_relation.h"
#include "parser/parsetree.h"
#include "rewrite/rewriteHandler.h"
#include "rewrite/rewriteManip.h"
#include "utils/date.h"
#include "utils/typcache.h"
}

namespace jsonlake::materialize {
namespace {

bool is_table(const RangeTblEntry *entry) {
    return entry->rtekind == RTE_RELATION && entry->relkind != RELKIND_VIEW;
}

// Calls `visit` with a query and with all that are within it, the innermost first, and with how deep each lies.
template <class Visit>
void for_each_level(Node *node, const Visit &visit, Index depth = 0) {
    check_stack_depth();
    pg::any_child(node, [&](Node *child) {
        for_each_level(child, visit, IsA(child, Query) ? depth + 1 : depth);
        return false;
    });
    if (IsA(node, Query))
        visit(castNode(Query, node), depth);
}

// Calls `visit` with the level and range table index of each table that a query reads.
template <class Visit>
void for_each_table(Query *query, const Visit &visit) {
    for_each_level(pg::as_node(query), [&](Query *level, Index /*depth*/) {
        for (int index = 1; index <= list_length(level->rtable); ++index)
            if (is_table(rt_fetch(index, level->rtable)))
                visit(level, index);
    });
}

int count_tables(Query *query) {
    int count = 0;
    for_each_table(query, [&](Query * /*level*/, int /*index*/) { ++count; });
    return count;
}

int count_tables(const RangeTblEntry *entry) {
    return entry->rtekind == RTE_SUBQUERY ? count_tables(entry->subquery) : is_table(entry) ? 1 : 0;
}

// Turns the WITH queries that read a table into subqueries, so that only those need to be understood.
void inline_with_queries(Query *query, Index /*depth*/) {
    for (CommonTableExpr *with : pg::each<CommonTableExpr>(list_copy(query->cteList))) {
        if (with->cterecursive || count_tables(castNode(Query, with->ctequery)) == 0)
            continue;
        query->cteList = list_delete_ptr(query->cteList, with);
        for_each_level(pg::as_node(query), [&](Query *level, Index depth) {
            for (RangeTblEntry *entry : pg::each<RangeTblEntry>(level->rtable)) {
                if (entry->rtekind != RTE_CTE || entry->ctelevelsup != depth ||
                    strcmp(entry->ctename, with->ctename) != 0)
                    continue;
                entry->rtekind = RTE_SUBQUERY;
                entry->subquery = pg::copy_node(castNode(Query, with->ctequery));
                IncrementVarSublevelsUp(pg::as_node(entry->subquery), static_cast<int>(depth), 1);
            }
        });
    }
}

bool is_union_all(Node *operation) {
    if (IsA(operation, RangeTblRef))
        return true;
    const auto *step = castNode(SetOperationStmt, operation);
    return step->op == SETOP_UNION && step->all && is_union_all(step->larg) && is_union_all(step->rarg);
}

// OFFSET 0 only keeps the planner from merging a subquery.
bool skips_rows(Node *offset) {
    Node *count = strip_implicit_coercions(offset);
    return count != nullptr && !(IsA(count, Const) && castNode(Const, count)->constvalue == 0);
}

// The column of the table that an expression is a plain copy of, if any.
AttrNumber source_column(Query *query, Node *expression) {
    if (expression == nullptr || !IsA(expression, Var))
        return InvalidAttrNumber;
    const Var *variable = castNode(Var, expression);
    if (variable->varlevelsup > 0 || variable->varattno <= 0)
        return InvalidAttrNumber;
    const auto in_subquery = [&](const RangeTblEntry *entry) {
        return source_column(entry->subquery,
                             pg::as_node(get_tle_by_resno(entry->subquery->targetList, variable->varattno)->expr));
    };
    const RangeTblEntry *entry = rt_fetch(variable->varno, query->rtable);
    if (entry->rtekind == RTE_SUBQUERY) {
        const AttrNumber column = in_subquery(entry);
        for (const RangeTblEntry *branch :
             pg::each<RangeTblEntry>(query->setOperations != nullptr ? query->rtable : NIL))
            if (branch != entry && branch->rtekind == RTE_SUBQUERY && in_subquery(branch) != column)
                return InvalidAttrNumber;
        return column;
    }
    if (entry->rtekind == RTE_JOIN)
        return source_column(query, static_cast<Node *>(list_nth(entry->joinaliasvars, variable->varattno - 1)));
    return is_table(entry) ? variable->varattno : InvalidAttrNumber;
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

// Not from text, since a name would need rights on the view's schema, which a restore grants last.
Query *select_all(Oid view) {
    ParseState *state = make_parsestate(nullptr);
    Relation relation = table_open(view, AccessShareLock);
    ParseNamespaceItem *item = addRangeTableEntryForRelation(state, relation, AccessShareLock, nullptr, true, true);
    table_close(relation, NoLock);
    addNSItemToQuery(state, item, true, false, false);

    Query *query = makeNode(Query);
    query->commandType = CMD_SELECT;
    query->canSetTag = true;
    query->targetList = expandNSItemAttrs(state, item, 0, true, -1);
    query->rtable = state->p_rtable;
#if PG_VERSION_NUM >= 160000
    query->rteperminfos = state->p_rteperminfos;
#endif
    query->jointree = makeFromExpr(state->p_joinlist, nullptr);
    return query;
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
    if (get_rel_relkind(view) != RELKIND_VIEW)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE), errmsg("\"%s\" is not a view", get_rel_name(view)));
    result.query_ = linitial_node(Query, QueryRewrite(select_all(view)));
    for_each_level(pg::as_node(result.query_), [&](Query *level, Index /*depth*/) { result.inspect_sources(level); });
    if (!OidIsValid(result.collection_))
        result.refuse("It reads no collection.");
    for_each_level(pg::as_node(result.query_), inline_with_queries);
    result.inspect(result.query_);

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

void ViewQuery::inspect_sources(const Query *level) {
    if (level->rowMarks != NIL)
        refuse("It locks rows.");
    for (const RangeTblEntry *entry : pg::each<RangeTblEntry>(level->rtable)) {
        if (entry->relkind == RELKIND_VIEW)
            views_ = list_append_unique_oid(views_, entry->relid);
        if (!is_table(entry))
            continue;
        if (OidIsValid(collection_) && collection_ != entry->relid)
            refuse("It reads more than one table.");
        collection_ = entry->relid;
        if (entry->tablesample != nullptr || !entry->inh || entry->securityQuals != NIL)
            refuse("It reads its table with TABLESAMPLE or ONLY, or under row security.");
    }
}

// Only the levels that the collection's rows pass through. Others see one document at a time, and may do anything.
void ViewQuery::inspect(Query *query) const {
    if (query->hasAggs || query->groupClause != NIL || query->groupingSets != NIL || query->havingQual != nullptr)
        refuse("It groups or aggregates the collection's rows.");
    if (query->hasWindowFuncs || query->distinctClause != NIL || query->limitCount != nullptr ||
        skips_rows(query->limitOffset))
        refuse("It applies a window function, DISTINCT, LIMIT or OFFSET to the collection's rows.");
    if (query->setOperations != nullptr && !is_union_all(query->setOperations))
        refuse("It has a set operation other than UNION ALL.");

    int tables = 0;
    for (const RangeTblEntry *entry : pg::each<RangeTblEntry>(query->rtable)) {
        const int own_tables = count_tables(entry);
        if (own_tables > 0 && tables > 0 && query->setOperations == nullptr)
            refuse("It joins the collection to itself.");
        if (own_tables > 0 && entry->rtekind == RTE_SUBQUERY)
            inspect(entry->subquery);
        tables += own_tables;
    }
    if (tables != count_tables(query))
        refuse("It reads the collection in a subquery outside FROM, or recursively.");
    inspect_joins(query, pg::as_node(query->jointree), false);
}

void ViewQuery::inspect_joins(Query *query, Node *join_tree, bool is_nullable) const {
    if (IsA(join_tree, FromExpr)) {
        for (Node *item : pg::each<Node>(castNode(FromExpr, join_tree)->fromlist))
            inspect_joins(query, item, is_nullable);
    } else if (IsA(join_tree, JoinExpr)) {
        const JoinExpr *join = castNode(JoinExpr, join_tree);
        inspect_joins(query, join->larg, is_nullable || join->jointype == JOIN_RIGHT || join->jointype == JOIN_FULL);
        inspect_joins(query, join->rarg, is_nullable || join->jointype == JOIN_LEFT || join->jointype == JOIN_FULL);
    } else if (is_nullable && count_tables(rt_fetch(castNode(RangeTblRef, join_tree)->rtindex, query->rtable)) > 0) {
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
    if (const char *changing = find_changing(pg::as_node(query_)))
        refuse(psprintf("It calls %s, which is not immutable.", changing));
    for_each_table(query_, [this](Query *level, int index) {
        if (reads_unnamed_columns(pg::as_node(level), index, 0))
            refuse("It reads a system column or the whole row of the collection.");
    });
    // Other sessions write to the collection too.
    if (get_rel_persistence(view_) == RELPERSISTENCE_TEMP)
        refuse("It is temporary.");
}

Query *ViewQuery::restricted_to(collection::DayRange days, Datum tids) const {
    Query *query = pg::copy_node(query_);
    for_each_table(query, [&](Query *level, int index) {
        Var *day = makeVar(index, collection_day_column_, DATEOID, -1, InvalidOid, 0);
        AddQual(level, compare_day(day, BTGreaterEqualStrategyNumber, days.first));
        AddQual(level, compare_day(day, BTLessStrategyNumber, days.end));
        AddQual(level, is_at_any(index, tids));
    });
    return query;
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_view_keys, jsonlake::materialize::view_keys)
