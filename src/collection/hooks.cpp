#include "collection/hooks.hpp"

#include "collection/access_method.hpp"
#include "collection/bulk_writer.hpp"
#include "collection/copy.hpp"
#include "collection/document.hpp"
#include "collection/lazy_document.hpp"
#include "collection/missing_days.hpp"
#include "collection/partitions.hpp"
#include "collection/replanning.hpp"
#include "collection/routing.hpp"
#include "pg/guard.hpp"
#include "pg/hook.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_constraint.h"
#include "executor/executor.h"
#include "tcop/utility.h"
#include "utils/guc.h"
#include "utils/inval.h"
}

namespace jsonlake::collection {
namespace {

ExecutorStart_hook_type next_executor_start;
ExecutorFinish_hook_type next_executor_finish;
ExecutorEnd_hook_type next_executor_end;
ProcessUtility_hook_type next_process_utility;
object_access_hook_type next_object_access;

void executor_start(QueryDesc *query, int flags) {
    MemoryContext new_plan = replan_for_new_days(query, flags);
    // Parallel workers cannot see what a statement around this one has pending.
    if (query->plannedstmt->parallelModeNeeded && !IsInParallelMode())
        flush_pending_segments();
    next_executor_start(query, flags);
    if (new_plan != nullptr)
        MemoryContextSetParent(new_plan, query->estate->es_query_cxt);
    if ((flags & EXEC_FLAG_EXPLAIN_ONLY) != 0)
        return;
    lock_missing_days(query);
    if (writes(query))
        begin_routing(query);
}

void executor_finish(QueryDesc *query) {
    next_executor_finish(query);
    if (writes(query))
        flush_pending_segments(query->estate->es_output_cid);
}

void executor_end(QueryDesc *query) {
    if (writes(query))
        end_routing(query);
    next_executor_end(query);
}

void after_alter_table(const AlterTableStmt *statement) {
    for (const AlterTableCmd *command : pg::each<AlterTableCmd>(statement->cmds)) {
        if (command->subtype != AT_ReplicaIdentity && command->subtype != AT_ChangeOwner)
            continue;
        if (Relation table = relation_openrv_extended(statement->relation, AccessShareLock, true)) {
            if (command->subtype == AT_ReplicaIdentity && (uses_access_method(table) || settings_of(table) != nullptr))
                check_replica_identity(table);
            if (command->subtype == AT_ChangeOwner && settings_of(table) != nullptr)
                pass_owner_to_partitions(table);
            relation_close(table, NoLock);
        }
    }
}

void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
                     ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
                     QueryCompletion *completion) {
    Node *statement = plan->utilityStmt;
    if (IsA(statement, CopyStmt)) {
        const CommandId command = GetCurrentCommandId(false);
        if (const auto rows = try_copy_into_collection(castNode(CopyStmt, statement), text)) {
            if (completion != nullptr)
                SetQueryCompletion(completion, CMDTAG_COPY, *rows);
            return;
        }
        next_process_utility(plan, text, read_only_tree, context, parameters, environment, receiver, completion);
        return flush_pending_segments(command);
    }
    next_process_utility(plan, text, read_only_tree, context, parameters, environment, receiver, completion);
    if (IsA(statement, AlterTableStmt))
        after_alter_table(castNode(AlterTableStmt, statement));
}

void object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument) {
    if (next_object_access != nullptr)
        next_object_access(access, catalog, object, column, argument);
    if (access == OAT_POST_CREATE && catalog == ConstraintRelationId)
        pg::entry([&] { check_new_constraint(object); });
}

void on_transaction(XactEvent event, void * /*argument*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        return flush_pending_segments();
    if (event != XACT_EVENT_PARALLEL_PRE_COMMIT) {
        end_pending_segments(1, false);
        forget_cached_segments();
    }
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*id*/, SubTransactionId /*parent*/, void * /*argument*/) {
    if (event == SUBXACT_EVENT_COMMIT_SUB || event == SUBXACT_EVENT_ABORT_SUB)
        end_pending_segments(GetCurrentTransactionNestLevel(), event == SUBXACT_EVENT_COMMIT_SUB);
}

} // namespace

bool writes(const QueryDesc *query) {
    return query->operation != CMD_SELECT || query->plannedstmt->hasModifyingCTE;
}

void initialize() {
    is_preloaded = process_shared_preload_libraries_in_progress;

    DefineCustomIntVariable(
        "jsonlake.load_memory", "Sets the memory for segments that a load or a bulk write is building.", nullptr,
        &load_memory_kb, 192 * 1024, 1024, MAX_KILOBYTES, PGC_USERSET, GUC_UNIT_KB, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("jsonlake.max_new_partitions",
                            "Sets how many partitions one statement may add to a collection.",
                            "Wrong dates would otherwise make a table for each.", &max_new_partitions, 1100, 0, INT_MAX,
                            PGC_SUSET, 0, nullptr, nullptr, nullptr);

    next_executor_start = pg::install_hook(ExecutorStart_hook, executor_start, standard_ExecutorStart);
    next_executor_finish = pg::install_hook(ExecutorFinish_hook, executor_finish, standard_ExecutorFinish);
    next_executor_end = pg::install_hook(ExecutorEnd_hook, executor_end, standard_ExecutorEnd);
    next_process_utility = pg::install_hook(ProcessUtility_hook, process_utility, standard_ProcessUtility);
    next_object_access = pg::install_hook(object_access_hook, object_access);
    install_replanning();
    RegisterXactCallback(on_transaction, nullptr);
    RegisterSubXactCallback(on_subtransaction, nullptr);
}

} // namespace jsonlake::collection
