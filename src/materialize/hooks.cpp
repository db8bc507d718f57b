#include "materialize/hooks.hpp"

#include "collection/access_method.hpp"
#include "collection/hooks.hpp"
#include "materialize/change_log.hpp"
#include "materialize/commit_backlog.hpp"
#include "materialize/outdated_views.hpp"
#include "materialize/partition_refresh.hpp"
#include "materialize/pending_changes.hpp"
#include "materialize/prepared_view.hpp"
#include "materialize/protection.hpp"
#include "materialize/rebuild.hpp"
#include "materialize/refresh.hpp"
#include "materialize/statistics.hpp"
#include "pg/hook.hpp"
#include "pg/list.hpp"

#include <algorithm>

extern "C" {
#include "access/relation.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "executor/executor.h"
#include "tcop/utility.h"
}

namespace jsonlake::materialize {
namespace {

ExecutorFinish_hook_type next_executor_finish;
ProcessUtility_hook_type next_process_utility;
object_access_hook_type next_object_access;

// For a write straight to a partition, or one with triggers off.
void executor_finish(QueryDesc *query) {
    next_executor_finish(query);
    if (collection::writes(query) && has_changes_since(query->estate->es_output_cid))
        refresh_changed();
}

void object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument) {
    if (next_object_access != nullptr)
        next_object_access(access, catalog, object, column, argument);
    if (access == OAT_DROP && catalog == RelationRelationId && column == 0) {
        log_replaced_partition(object);
        if (!is_refreshing())
            note_dropped_table(object);
    }
    if (access == OAT_POST_CREATE && catalog == ProcedureRelationId)
        note_defined_function(object);
    if (access == OAT_DROP && catalog == TriggerRelationId)
        if (const auto view = definition_in_trigger(object); view && view->mode == Mode::OnDemand)
            pg::entry([&] { forget_pending_changes(view->table); });
}

// The partition that a statement attaches or detaches, if it is attached now.
std::optional<Change> moved_partition(Node *statement, std::initializer_list<AlterTableType> kinds) {
    if (!IsA(statement, AlterTableStmt) || castNode(AlterTableStmt, statement)->cmds == NIL)
        return std::nullopt;
    const auto *command = linitial_node(AlterTableCmd, castNode(AlterTableStmt, statement)->cmds);
    if (std::ranges::find(kinds, command->subtype) == kinds.end() ||
        !OidIsValid(RangeVarGetRelid(castNode(AlterTableStmt, statement)->relation, NoLock, true)))
        return std::nullopt;
    return replacement_of(RangeVarGetRelid(castNode(PartitionCmd, command->def)->name, NoLock, true));
}

void after_create_trigger(const CreateTrigStmt *statement) {
    Relation table = relation_openrv(statement->relation, AccessShareLock);
    const std::optional<Definition> definition = definition_of(table, statement->trigname);
    relation_close(table, NoLock);
    if (definition) {
        adopt_definition(*definition);
        fill_missing_days(*definition);
    }
}

void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
                     ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
                     QueryCompletion *completion) {
    Node *statement = plan->utilityStmt;
    if (IsA(statement, TransactionStmt) || is_refreshing())
        return next_process_utility(plan, text, read_only_tree, context, parameters, environment, receiver, completion);

    // A view that is made in the middle of a write is filled with what that has written, and must not get it again.
    if (IsA(statement, CreateTrigStmt))
        refresh_changed();

    const CommandId command = GetCurrentCommandId(false);
    std::optional<Change> moved = moved_partition(statement, {AT_DetachPartition, AT_DetachPartitionFinalize});
    // Core scribbles on the tree, unless told not to.
    const bool is_read_afterwards =
        IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt) || IsA(statement, AlterTableStmt);
    next_process_utility(check_before(plan), text, read_only_tree || is_read_afterwards, context, parameters,
                         environment, receiver, completion);
    PreparedView::forget_all();
    if (!IsInParallelMode())
        CommandCounterIncrement();

    check_after(statement);
    if (IsA(statement, CreateTrigStmt))
        pg::entry([&] { after_create_trigger(castNode(CreateTrigStmt, statement)); });
    if (moved || (moved = moved_partition(statement, {AT_AttachPartition})))
        log_change(*moved);
    if (moved || has_changes_since(command))
        refresh_changed();
    pg::entry([&] { rebuild_outdated_views(statement); });
}

void on_transaction(XactEvent event, void * /*argument*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE) {
        // Logical replication writes without any statement.
        refresh_changed();
        apply_backlog();
        // A prepared transaction would keep the locks.
        if (event == XACT_EVENT_PRE_COMMIT)
            analyze_changed_views();
        return;
    }
    clear_log();
    clear_backlog();
    forget_changed_rows();
    forget_outdated_views();
    PreparedView::forget_all();
}

void on_subtransaction(SubXactEvent event, SubTransactionId id, SubTransactionId /*parent*/, void * /*argument*/) {
    if (event == SUBXACT_EVENT_START_SUB)
        begin_log_subtransaction();
    else if (event != SUBXACT_EVENT_PRE_COMMIT_SUB)
        end_log_subtransaction(event == SUBXACT_EVENT_COMMIT_SUB);
    if (event == SUBXACT_EVENT_ABORT_SUB)
        forget_outdated_views(id);
    if (event == SUBXACT_EVENT_ABORT_SUB && !is_refreshing())
        PreparedView::forget_all();
}

} // namespace

void initialize() {
    collection::write_observer = {
        .row_added = [](Relation partition, ItemPointer row) { log_row(partition, Change::Kind::RowAdded, row); },
        .row_removed = [](Relation partition, ItemPointer row) { log_row(partition, Change::Kind::RowRemoved, row); },
        .truncated = [](Relation partition) { log_replaced_partition(RelationGetRelid(partition)); },
    };
    next_executor_finish = pg::install_hook(ExecutorFinish_hook, executor_finish, standard_ExecutorFinish);
    next_process_utility = pg::install_hook(ProcessUtility_hook, process_utility, standard_ProcessUtility);
    next_object_access = pg::install_hook(object_access_hook, object_access);
    RegisterXactCallback(on_transaction, nullptr);
    RegisterSubXactCallback(on_subtransaction, nullptr);
}

} // namespace jsonlake::materialize
