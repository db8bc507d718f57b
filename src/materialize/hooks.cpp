#include "materialize/hooks.hpp"

#include "collection/access_method.hpp"
#include "collection/hooks.hpp"
#include "collection/partitions.hpp"
#include "collection/settings.hpp"
#include "materialize/change_log.hpp"
#include "materialize/definition.hpp"
#include "materialize/refresh.hpp"
#include "pg/hook.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/relation.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/objectaccess.h"
#include "catalog/partition.h"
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
    if (access == OAT_DROP && catalog == RelationRelationId && column == 0)
        log_replaced_partition(object);
}

Oid find_relation(const RangeVar *name) {
    return RangeVarGetRelid(name, NoLock, true);
}

void require_followable_if_followed(Oid partition) {
    if (!get_rel_relispartition(partition))
        return;
    Relation parent = relation_open(get_partition_parent(partition, true), AccessShareLock);
    if (!definitions_on(parent).empty())
        require_followable(partition);
    relation_close(parent, NoLock);
}

// The collection must keep its constraint, and a materialized view its columns.
void require_definitions_intact(Oid oid, AlterTableType change) {
    Relation table = relation_open(oid, AccessShareLock);
    if (change != AT_DropConstraint && definition_of(table))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot change the columns of materialized view \"%s\"", RelationGetRelationName(table)),
                errhint("Drop it, change its view, and make it again."));
    if (collection::settings_of(table) == nullptr && !definitions_on(table).empty())
        ereport(
            ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
            errmsg("\"%s\" must remain a collection because it has materialized views", RelationGetRelationName(table)),
            errhint("Drop the materialized views first."));
    relation_close(table, NoLock);
}

// The partition that a statement detaches, which no longer says where it was once that is done.
std::optional<Change> detached_partition(Node *statement) {
    if (!IsA(statement, AlterTableStmt) || castNode(AlterTableStmt, statement)->cmds == NIL)
        return std::nullopt;
    const auto *command = linitial_node(AlterTableCmd, castNode(AlterTableStmt, statement)->cmds);
    if ((command->subtype != AT_DetachPartition && command->subtype != AT_DetachPartitionFinalize) ||
        !OidIsValid(find_relation(castNode(AlterTableStmt, statement)->relation)))
        return std::nullopt;
    return replacement_of(find_relation(castNode(PartitionCmd, command->def)->name));
}

void after_alter_table(const AlterTableStmt *statement) {
    const Oid table = find_relation(statement->relation);
    // IF EXISTS.
    if (!OidIsValid(table))
        return;
    for (const AlterTableCmd *command : pg::each<AlterTableCmd>(statement->cmds)) {
        if (command->subtype == AT_SetAccessMethod) {
            require_followable_if_followed(table);
        } else if (command->subtype == AT_DropConstraint || command->subtype == AT_AddColumn ||
                   command->subtype == AT_DropColumn || command->subtype == AT_AlterColumnType) {
            require_definitions_intact(table, command->subtype);
        } else if (command->subtype == AT_AttachPartition && statement->objtype == OBJECT_TABLE) {
            const Oid partition = find_relation(castNode(PartitionCmd, command->def)->name);
            require_followable_if_followed(partition);
            log_replaced_partition(partition);
        }
    }
}

void after_create_table(const CreateStmt &statement) {
    if (statement.partbound != nullptr)
        require_followable_if_followed(find_relation(statement.relation));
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

void refuse_if_materialized(const RangeVar *name) {
    if (const Oid view = find_relation(name); get_rel_relkind(view) == RELKIND_VIEW && is_materialized(view))
        ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                errmsg("cannot replace view \"%s\" because a materialized view is made from it", name->relname),
                errhint("Drop the materialized view first, and make it again afterwards."));
}

void after_statement(Node *statement) {
    if (!IsInParallelMode())
        CommandCounterIncrement();
    if (IsA(statement, AlterTableStmt))
        after_alter_table(castNode(AlterTableStmt, statement));
    else if (IsA(statement, CreateStmt))
        after_create_table(*castNode(CreateStmt, statement));
    else if (IsA(statement, CreateForeignTableStmt))
        after_create_table(castNode(CreateForeignTableStmt, statement)->base);
    else if (IsA(statement, CreateTrigStmt))
        after_create_trigger(castNode(CreateTrigStmt, statement));
    else if (IsA(statement, ViewStmt) && castNode(ViewStmt, statement)->replace)
        refuse_if_materialized(castNode(ViewStmt, statement)->view);
    else if (IsA(statement, RuleStmt) && castNode(RuleStmt, statement)->event == CMD_SELECT)
        refuse_if_materialized(castNode(RuleStmt, statement)->relation);
}

// A restore may copy a view's rows after its definition, from when on they come from the collection.
PlannedStmt *without_copied_view_rows(PlannedStmt *plan) {
    const auto *copy = IsA(plan->utilityStmt, CopyStmt) ? castNode(CopyStmt, plan->utilityStmt) : nullptr;
    if (copy == nullptr || !copy->is_from || RecoveryInProgress())
        return plan;
    const Oid partition = RangeVarGetRelid(copy->relation, RowExclusiveLock, true);
    if (!get_rel_relispartition(partition))
        return plan;
    Relation parent = relation_open(get_partition_parent(partition, true), AccessShareLock);
    if (definition_of(parent)) {
        ereport(WARNING, errmsg("ignoring rows for materialized view \"%s\"", RelationGetRelationName(parent)),
                errdetail("Its rows are computed from its collection."));
        A_Const *never = makeNode(A_Const);
        never->isnull = true;
        never->location = -1;
        plan = pg::copy_node(plan);
        castNode(CopyStmt, plan->utilityStmt)->whereClause = pg::as_node(never);
    }
    relation_close(parent, NoLock);
    return plan;
}

void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
                     ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
                     QueryCompletion *completion) {
    Node *statement = plan->utilityStmt;
    if (IsA(statement, TransactionStmt) || collection::is_making_partition())
        return next_process_utility(plan, text, read_only_tree, context, parameters, environment, receiver, completion);

    const CommandId command = GetCurrentCommandId(false);
    const std::optional<Change> detached = detached_partition(statement);
    // Core scribbles on the tree, unless told not to.
    const bool is_read_afterwards =
        IsA(statement, CreateStmt) || IsA(statement, CreateForeignTableStmt) || IsA(statement, AlterTableStmt);
    next_process_utility(without_copied_view_rows(plan), text, read_only_tree || is_read_afterwards, context,
                         parameters, environment, receiver, completion);
    if (detached)
        log_change(*detached);
    after_statement(statement);
    if (detached || has_changes_since(command))
        refresh_changed();
}

// Logical replication writes without any statement.
void on_transaction(XactEvent event, void * /*argument*/) {
    if (event == XACT_EVENT_PRE_COMMIT || event == XACT_EVENT_PRE_PREPARE)
        refresh_changed();
    else
        clear_log();
}

void on_subtransaction(SubXactEvent event, SubTransactionId /*id*/, SubTransactionId /*parent*/, void * /*argument*/) {
    if (event == SUBXACT_EVENT_START_SUB)
        begin_log_subtransaction();
    else if (event != SUBXACT_EVENT_PRE_COMMIT_SUB)
        end_log_subtransaction(event == SUBXACT_EVENT_COMMIT_SUB);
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
