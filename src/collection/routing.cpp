#include "collection/routing.hpp"

#include "collection/bulk_writer.hpp"
#include "collection/document.hpp"
#include "collection/missing_days.hpp"
#include "collection/partitions.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"

#include <span>

extern "C" {
#include "access/tableam.h"
#include "access/xact.h"
#include "executor/execPartition.h"
#include "executor/executor.h"
#include "lib/ilist.h"
#include "nodes/makefuncs.h"
#include "utils/date.h"
}

namespace jsonlake::collection {
namespace {

// An INSERT that is expected to write this many rows shreds even its first.
constexpr double bulk_plan_rows = 50;

// Keeps one ModifyTable's view of the partitions up to date.
struct Router {
    dlist_node link;
    ModifyTableState *node;
    PartitionMaker maker;
    PartitionDesc known_partitions;
    std::optional<json::Day> last_day;
    // Queued triggers and open indexes still point into these.
    List *old_routings;
    List *old_directories;
    MemoryContextCallback unlink;

    Relation table() const { return node->rootResultRelInfo->ri_RelationDesc; }
    EState *estate() const { return node->ps.state; }

    PartitionDesc directory_partitions() const {
        if (estate()->es_partition_directory == nullptr)
            estate()->es_partition_directory =
                CreatePartitionDirectory(estate()->es_query_cxt, !IsolationUsesXactSnapshot());
        return PartitionDirectoryLookup(estate()->es_partition_directory, table());
    }

    void prepare_for(json::Day day) {
        if (const Oid partition = find_partition(table(), known_partitions, day); OidIsValid(partition))
            return check_missing_day_locks(table(), partition);
        maker.ensure(day);

        MemoryContext caller_context = MemoryContextSwitchTo(estate()->es_query_cxt);
        old_directories = lappend(old_directories, std::exchange(estate()->es_partition_directory, nullptr));
        known_partitions = directory_partitions();
        if (node->mt_partition_tuple_routing != nullptr) {
            old_routings = lappend(old_routings, node->mt_partition_tuple_routing);
            node->mt_partition_tuple_routing = ExecSetupPartitionTupleRouting(estate(), table());
        }
        MemoryContextSwitchTo(caller_context);
    }
};

dlist_head routers = DLIST_STATIC_INIT(routers);

Router *make_router(ModifyTableState *node, const Settings &settings) {
    Relation table = node->rootResultRelInfo->ri_RelationDesc;
    if (!is_partitioned_by_day(table, settings.day_column))
        return nullptr;
    auto *router = pg::allocate(Router{{}, node, {table, settings.monthly}});
    router->known_partitions = router->directory_partitions();
    router->unlink = {[](void *link) { dlist_delete(static_cast<dlist_node *>(link)); }, &router->link};
    MemoryContextRegisterResetCallback(CurrentMemoryContext, &router->unlink);
    dlist_push_head(&routers, &router->link);
    return router;
}

// Stands in for the projection that makes a new row.
struct Completion {
    ProjectionInfo outer;
    ExprState *inner;
    const Settings *settings;
    bool writes_document;
    Derived derived;
    Router *router;
};

void complete_conflict_update(const Router &router, TupleTableSlot *row);

Datum project_and_complete(ExprState *state, ExprContext *context, bool *is_null) {
    const auto &completion = *static_cast<Completion *>(state->evalfunc_private);
    const Settings &settings = *completion.settings;
    const Datum result = completion.inner->evalfunc(completion.inner, context, is_null);
    TupleTableSlot *slot = state->resultslot;
    if (completion.writes_document)
        pg::entry([&] { derive_columns(settings, completion.derived, slot); });
    if (completion.router == nullptr || slot->tts_isnull[settings.day_column - 1])
        return result;

    const json::Day day = DatumGetDateADT(slot->tts_values[settings.day_column - 1]);
    if (std::exchange(completion.router->last_day, day) != day) {
        completion.router->prepare_for(day);
        complete_conflict_update(*completion.router, slot);
    }
    return result;
}

void wrap(ProjectionInfo *&projection, const Completion &model, MemoryContext context) {
    auto *completion = new (MemoryContextAlloc(context, sizeof(Completion))) Completion(model);
    completion->outer = *projection;
    completion->inner = &projection->pi_state;
    completion->outer.pi_state.evalfunc = project_and_complete;
    completion->outer.pi_state.evalfunc_private = completion;
    projection = &completion->outer;
}

// `set_columns` are those of an UPDATE, and NIL for an INSERT.
void complete(ProjectionInfo *&projection, Relation table, const List *set_columns, Router *router) {
    const Settings *settings = settings_of(table);
    if (settings == nullptr)
        return;
    const auto sets = [&](AttrNumber column) { return set_columns == NIL || list_member_int(set_columns, column); };
    wrap(projection,
         {.settings = settings,
          .writes_document = sets(settings->document_column),
          .derived = {.id = !sets(settings->id_column), .day = !sets(settings->day_column)},
          .router = router},
         CurrentMemoryContext);
}

// A partition shares the table's projection for DO UPDATE, unless it numbers its columns differently. Then core makes
// another when the first row is routed there, so this routes the row early.
void complete_conflict_update(const Router &router, TupleTableSlot *row) {
    ModifyTableState *node = router.node;
    if (castNode(ModifyTable, node->ps.plan)->onConflictAction != ONCONFLICT_UPDATE)
        return;
    const ResultRelInfo *partition = ExecFindPartition(node, node->rootResultRelInfo, node->mt_partition_tuple_routing,
                                                       ExecStoreVirtualTuple(row), router.estate());
    if (partition->ri_onConflict == nullptr ||
        partition->ri_onConflict->oc_ProjInfo->pi_state.evalfunc == project_and_complete)
        return;
    const ExprState &shared = node->rootResultRelInfo->ri_onConflict->oc_ProjInfo->pi_state;
    Completion model = *static_cast<Completion *>(shared.evalfunc_private);
    model.settings = settings_of(partition->ri_RelationDesc);
    wrap(partition->ri_onConflict->oc_ProjInfo, model, router.estate()->es_query_cxt);
}

// Core makes these projections when it first needs them, and none for an INSERT that has nothing to leave out.
void make_projection(ModifyTableState *node, ResultRelInfo *result, List *set_columns) {
    List **slots = &node->ps.state->es_tupleTable;
    List *outputs = outerPlan(node->ps.plan)->targetlist;
    TupleDesc descriptor = RelationGetDescr(result->ri_RelationDesc);
    if (node->ps.ps_ExprContext == nullptr)
        ExecAssignExprContext(node->ps.state, &node->ps);
    result->ri_newTupleSlot = table_slot_create(result->ri_RelationDesc, slots);
    result->ri_projectNewInfoValid = true;

    if (node->operation == CMD_UPDATE) {
        result->ri_oldTupleSlot = table_slot_create(result->ri_RelationDesc, slots);
        result->ri_projectNew = ExecBuildUpdateProjection(outputs, false, set_columns, descriptor,
                                                          node->ps.ps_ExprContext, result->ri_newTupleSlot, &node->ps);
        return;
    }
    List *columns = NIL;
    for (TargetEntry *output : pg::each<TargetEntry>(outputs))
        if (!output->resjunk)
            columns = lappend(columns, makeTargetEntry(&makeVarFromTargetEntry(OUTER_VAR, output)->xpr, output->resno,
                                                       nullptr, false));
    result->ri_projectNew =
        ExecBuildProjectionInfo(columns, node->ps.ps_ExprContext, result->ri_newTupleSlot, &node->ps, descriptor);
}

void complete_merge_actions(ModifyTableState *node, ResultRelInfo *result, Router *router) {
#if PG_VERSION_NUM >= 170000
    const std::span lists(result->ri_MergeActions);
#else
    const std::array lists{result->ri_matchedMergeAction, result->ri_notMatchedMergeAction};
#endif
    for (const List *actions : lists) {
        for (MergeActionState *action : pg::each<MergeActionState>(actions)) {
            if (action->mas_action->commandType == CMD_INSERT)
                complete(action->mas_proj, node->rootResultRelInfo->ri_RelationDesc, NIL, router);
            else if (action->mas_action->commandType == CMD_UPDATE)
                complete(action->mas_proj, result->ri_RelationDesc, action->mas_action->updateColnos, router);
        }
    }
}

void prepare(ModifyTableState *node) {
    const auto *plan = castNode(ModifyTable, node->ps.plan);
    if (node->operation == CMD_INSERT && outerPlan(plan)->plan_rows >= bulk_plan_rows)
        expect_bulk_write(node->ps.state->es_output_cid);
    const Settings *settings = settings_of(node->rootResultRelInfo->ri_RelationDesc);
    if (settings == nullptr || node->operation == CMD_DELETE)
        return;

    Router *router = make_router(node, *settings);
    for (int i = 0; i < node->mt_nrels; ++i) {
        ResultRelInfo *result = &node->resultRelInfo[i];
        if (node->operation == CMD_MERGE) {
            complete_merge_actions(node, result, router);
        } else if (!result->ri_usesFdwDirectModify) {
#if PG_VERSION_NUM >= 180000
            const List *set_lists = node->mt_updateColnosLists;
#else
            const List *set_lists = plan->updateColnosLists;
#endif
            List *set_columns = node->operation == CMD_UPDATE ? static_cast<List *>(list_nth(set_lists, i)) : NIL;
            make_projection(node, result, set_columns);
            complete(result->ri_projectNew, result->ri_RelationDesc, set_columns, router);
        }
    }
    if (plan->onConflictAction == ONCONFLICT_UPDATE)
        complete(node->resultRelInfo->ri_onConflict->oc_ProjInfo, node->resultRelInfo->ri_RelationDesc,
                 plan->onConflictCols, nullptr);
}

} // namespace

void begin_routing(QueryDesc *query) {
    MemoryContext caller_context = MemoryContextSwitchTo(query->estate->es_query_cxt);
    if (IsA(query->planstate, ModifyTableState))
        prepare(castNode(ModifyTableState, query->planstate));
    for (ModifyTableState *node : pg::each<ModifyTableState>(query->estate->es_auxmodifytables))
        if (&node->ps != query->planstate)
            prepare(node);
    MemoryContextSwitchTo(caller_context);
}

void end_routing(QueryDesc *query) {
    for (dlist_node *link = routers.head.next; link != &routers.head; link = link->next) {
        const Router &router = *reinterpret_cast<Router *>(link);
        if (router.estate() != query->estate)
            continue;
        for (PartitionTupleRouting *routing : pg::each<PartitionTupleRouting>(router.old_routings))
            ExecCleanupTupleRouting(router.node, routing);
        for (PartitionDirectoryData *directory : pg::each<PartitionDirectoryData>(router.old_directories))
            DestroyPartitionDirectory(directory);
    }
}

} // namespace jsonlake::collection
