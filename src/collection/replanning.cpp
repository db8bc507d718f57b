#include "collection/replanning.hpp"

#include "collection/partitions.hpp"
#include "pg/hook.hpp"
#include "pg/list.hpp"
#include "pg/tree.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/pg_partitioned_table.h"
#include "common/hashfn.h"
#include "executor/executor.h"
#include "nodes/makefuncs.h"
#include "optimizer/optimizer.h"
#include "optimizer/plancat.h"
#include "optimizer/planner.h"
#include "parser/parsetree.h"
#include "storage/lock.h"
#include "utils/inval.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"
}

namespace jsonlake::collection {
namespace {

planner_hook_type next_planner;
get_relation_info_hook_type next_relation_info;

// Marks a plan's dependency on a set of partitions. Core's plan cache does not watch this catalog.
constexpr int partitions_cache = PARTRELID;

uint32 fingerprint(Oid table, const PartitionDescData *partitions) {
    if (partitions == nullptr || partitions->nparts == 0)
        return table;
    const auto *oids = reinterpret_cast<const unsigned char *>(partitions->oids);
    return hash_combine(table, hash_bytes(oids, partitions->nparts * static_cast<int>(sizeof(Oid))));
}

bool is_fingerprint(const PlanInvalItem *item) {
    return item->cacheId == partitions_cache;
}

void note_partitions(PlannerInfo *root, Oid oid, bool is_parent, RelOptInfo *rel) {
    if (next_relation_info != nullptr)
        next_relation_info(root, oid, is_parent, rel);
    if (!is_partitioned_by_date(*planner_rt_fetch(rel->relid, root)))
        return;
    Relation table = table_open(oid, NoLock);
    PlanInvalItem *item = makeNode(PlanInvalItem);
    item->cacheId = partitions_cache;
    // The planner takes a table that has never had a partition for no parent.
    item->hashValue =
        fingerprint(oid, is_parent ? PartitionDirectoryLookup(root->glob->partition_directory, table) : nullptr);
    root->glob->invalItems = lappend(root->glob->invalItems, item);
    table_close(table, NoLock);
}

bool may_read_days(Query *query);

// The queries of FROM and WITH have been looked at.
bool sublink_may_read_days(Node *node) {
    if (IsA(node, SubLink) && may_read_days(castNode(Query, castNode(SubLink, node)->subselect)))
        return true;
    return !IsA(node, Query) && pg::any_child(node, sublink_may_read_days);
}

// It may say yes in vain. The planner can replace a function with its body.
bool may_read_days(Query *query) {
    check_stack_depth();
    for (const RangeTblEntry *entry : pg::each<RangeTblEntry>(query->rtable))
        if (entry->rtekind == RTE_FUNCTION || (entry->inh && entry->relkind == RELKIND_PARTITIONED_TABLE) ||
            (entry->rtekind == RTE_SUBQUERY && may_read_days(entry->subquery)))
            return true;
    for (const CommonTableExpr *part : pg::each<CommonTableExpr>(query->cteList))
        if (may_read_days(castNode(Query, part->ctequery)))
            return true;
    return query->hasSubLinks && pg::any_child(pg::as_node(query), sublink_may_read_days);
}

// This kind of entry is copied with its subquery, but sent to parallel workers without it.
void remember_query(PlannedStmt *plan, Query *query, int cursor_options) {
    RangeTblEntry *entry = makeNode(RangeTblEntry);
    entry->rtekind = RTE_RESULT;
    entry->eref = makeAlias("*RESULT*", NIL);
    entry->subquery = query;
    entry->coltypmods = list_make1_int(cursor_options);
    plan->rtable = lappend(plan->rtable, entry);
}

const RangeTblEntry *remembered_query(const PlannedStmt *plan) {
    const RangeTblEntry *entry = plan->rtable != NIL ? llast_node(RangeTblEntry, plan->rtable) : nullptr;
    return entry != nullptr && entry->rtekind == RTE_RESULT && entry->subquery != nullptr ? entry : nullptr;
}

PlannedStmt *plan_query(Query *query, const char *text, int cursor_options, ParamListInfo parameters) {
    // The planner scribbles on its input.
    Query *original = may_read_days(query) ? pg::copy_node(query) : nullptr;
    PlannedStmt *plan = next_planner(query, text, cursor_options, parameters);
    for (const PlanInvalItem *item : pg::each<PlanInvalItem>(plan->invalItems)) {
        if (original != nullptr && is_fingerprint(item)) {
            remember_query(plan, original, cursor_options);
            break;
        }
    }
    return plan;
}

LOCKTAG unfinished_partition_tag(Oid table) {
    LOCKTAG tag;
    SET_LOCKTAG_OBJECT(tag, MyDatabaseId, PartitionedRelationId, table, 0);
    return tag;
}

uint32 current_fingerprint(Oid oid) {
    const LOCKTAG tag = unfinished_partition_tag(oid);
    if (LockAcquire(&tag, AccessShareLock, false, true) != LOCKACQUIRE_NOT_AVAIL) {
        LockRelease(&tag, AccessShareLock, false);
    } else {
        InvalidateCatalogSnapshot();
        RelationCacheInvalidateEntry(oid);
    }
    AcceptInvalidationMessages();

    Relation table = table_open(oid, NoLock);
    const uint32 result = fingerprint(oid, RelationGetPartitionDesc(table, true));
    table_close(table, NoLock);
    return result;
}

bool knows_all_partitions(const PlannedStmt *plan) {
    List *current = NIL;
    for (const RangeTblEntry *entry : pg::each<RangeTblEntry>(plan->rtable))
        if (is_partitioned_by_date(*entry))
            current = lappend_int(current, static_cast<int>(current_fingerprint(entry->relid)));

    bool knows_all = true;
    for (const PlanInvalItem *item : pg::each<PlanInvalItem>(plan->invalItems))
        knows_all &= !is_fingerprint(item) || list_member_int(current, static_cast<int>(item->hashValue));
    list_free(current);
    return knows_all;
}

} // namespace

void install_replanning() {
    next_planner = pg::install_hook(planner_hook, plan_query, standard_planner);
    next_relation_info = pg::install_hook(get_relation_info_hook, note_partitions);
}

MemoryContext replan_for_new_days(QueryDesc *query, int executor_flags) {
    const RangeTblEntry *remembered = remembered_query(query->plannedstmt);
    if (remembered == nullptr || knows_all_partitions(query->plannedstmt))
        return nullptr;
    MemoryContext context = AllocSetContextCreate(CurrentMemoryContext, "jsonlake new plan", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    const int scroll = (executor_flags & EXEC_FLAG_BACKWARD) != 0 ? CURSOR_OPT_SCROLL : 0;
    query->plannedstmt = planner(pg::copy_node(remembered->subquery), query->sourceText,
                                 linitial_int(remembered->coltypmods) | scroll, query->params);
    MemoryContextSwitchTo(caller_context);
    return context;
}

void announce_unfinished_partition(Oid table) {
    const LOCKTAG tag = unfinished_partition_tag(table);
    LockAcquire(&tag, AccessExclusiveLock, false, false);
}

} // namespace jsonlake::collection
