#include "materialize/protection.hpp"

#include "collection/partitions.hpp"
#include "collection/settings.hpp"
#include "materialize/change_log.hpp"
#include "materialize/definition.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/relation.h"
#include "access/xlog.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "storage/lmgr.h"
#include "utils/acl.h"
}

namespace jsonlake::materialize {
namespace {

Oid find_relation(const RangeVar *name) {
    return RangeVarGetRelid(name, NoLock, true);
}

void refuse_partition_change(Oid view) {
    if (OidIsValid(view))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot change the partitions of materialized view \"%s\"", get_rel_name(view)),
                errhint("They follow the partitions of its collection."));
}

void check_new_partition(Oid partition) {
    refuse_partition_change(view_above(partition));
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

// Otherwise the stored rows would stay, and each later write would fail.
void require_views_unrestricted(Oid oid) {
    Relation table = relation_open(oid, AccessShareLock);
    for (const Definition &definition : definitions_on(table))
        require_repeatable(definition);
    relation_close(table, NoLock);
}

void follow_new_owner(Oid oid) {
    Relation table = relation_open(oid, NoLock);
    if (definition_of(table))
        collection::pass_owner_to_partitions(table);
    relation_close(table, NoLock);
}

void after_alter_table(const AlterTableStmt *statement) {
    const Oid table = find_relation(statement->relation);
    // IF EXISTS.
    if (!OidIsValid(table))
        return;
    for (const AlterTableCmd *command : pg::each<AlterTableCmd>(statement->cmds)) {
        if (command->subtype == AT_SetAccessMethod || command->subtype == AT_SetUnLogged)
            check_new_partition(table);
        else if (command->subtype == AT_EnableRowSecurity || command->subtype == AT_ForceRowSecurity)
            require_views_unrestricted(table);
        else if (command->subtype == AT_DropConstraint || command->subtype == AT_AddColumn ||
                 command->subtype == AT_DropColumn || command->subtype == AT_AlterColumnType)
            require_definitions_intact(table, command->subtype);
        else if (command->subtype == AT_ChangeOwner)
            follow_new_owner(table);
        else if (command->subtype == AT_AttachPartition && statement->objtype == OBJECT_TABLE)
            check_new_partition(find_relation(castNode(PartitionCmd, command->def)->name));
    }
}

void after_create_table(const CreateStmt &statement) {
    if (statement.partbound != nullptr)
        check_new_partition(find_relation(statement.relation));
}

void refuse_if_materialized(const RangeVar *name) {
    if (const Oid view = find_relation(name);
        get_rel_relkind(view) == RELKIND_VIEW && materialized_views_using(RelationRelationId, view) != NIL)
        ereport(ERROR, errcode(ERRCODE_DEPENDENT_OBJECTS_STILL_EXIST),
                errmsg("cannot replace view \"%s\" because a materialized view is made from it", name->relname),
                errhint("Drop the materialized view first, and make it again afterwards."));
}

void before_alter_table(const AlterTableStmt *statement) {
    for (const AlterTableCmd *command : pg::each<AlterTableCmd>(statement->cmds)) {
        if (command->subtype != AT_DetachPartition)
            continue;
        const auto *detach = castNode(PartitionCmd, command->def);
        const Oid partition = find_relation(detach->name);
        refuse_partition_change(view_above(partition));
        // The documents would go with its first transaction and their rows with its second, which may never commit.
        if (detach->concurrent && replacement_of(partition))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot detach partitions concurrently from a collection that has materialized views"),
                    errhint("Detach the partition without CONCURRENTLY."));
    }
}

void before_drop_table(const DropStmt *statement) {
    List *tables = NIL;
    for (List *name : pg::each<List>(statement->objects))
        tables = lappend_oid(tables, find_relation(makeRangeVarFromNameList(name)));
    for (const Oid table : pg::each<Oid>(tables))
        if (const Oid view = view_above(table); !list_member_oid(tables, view))
            refuse_partition_change(view);
}

// A parallel restore may truncate a view's partition and copy its rows after the definition has come, and must not
// fail. The lock, which the statement is about to take anyway, waits for a definition that is on its way.
bool is_ignored(const RangeVar *name, LOCKMODE mode) {
    const Oid table = RecoveryInProgress() ? InvalidOid : find_relation(name);
    if (mode != NoLock && get_rel_relispartition(table) && !OidIsValid(view_above(table)))
        LockRelationOid(table, mode);
    const Oid view = view_above(table);
    if (OidIsValid(view))
        ereport(WARNING, errmsg("ignoring a change to materialized view \"%s\"", get_rel_name(view)),
                errdetail("Its rows are computed from its collection."));
    return OidIsValid(view);
}

PlannedStmt *without_copied_rows(PlannedStmt *plan) {
    if (const auto *copy = castNode(CopyStmt, plan->utilityStmt);
        !copy->is_from || !is_ignored(copy->relation, RowExclusiveLock))
        return plan;
    A_Const *never = makeNode(A_Const);
    never->isnull = true;
    never->location = -1;
    plan = pg::copy_node(plan);
    castNode(CopyStmt, plan->utilityStmt)->whereClause = pg::as_node(never);
    return plan;
}

PlannedStmt *without_truncated_views(PlannedStmt *plan) {
    plan = pg::copy_node(plan);
    List *&tables = castNode(TruncateStmt, plan->utilityStmt)->relations;
    const Oid only = list_length(tables) == 1 ? find_relation(linitial_node(RangeVar, tables)) : InvalidOid;
    const bool may_lock = OidIsValid(only) && pg_class_aclcheck(only, GetUserId(), ACL_TRUNCATE) == ACLCHECK_OK;
    for (RangeVar *name : pg::each<RangeVar>(std::exchange(tables, NIL)))
        if (!is_ignored(name, may_lock ? AccessExclusiveLock : NoLock))
            tables = lappend(tables, name);
    return plan;
}

} // namespace

PlannedStmt *check_before(PlannedStmt *plan) {
    Node *statement = plan->utilityStmt;
    if (IsA(statement, CopyStmt))
        return without_copied_rows(plan);
    if (IsA(statement, TruncateStmt))
        return without_truncated_views(plan);
    if (IsA(statement, AlterTableStmt))
        before_alter_table(castNode(AlterTableStmt, statement));
    else if (IsA(statement, DropStmt) && castNode(DropStmt, statement)->removeType == OBJECT_TABLE)
        before_drop_table(castNode(DropStmt, statement));
    return plan;
}

void check_after(Node *statement) {
    if (IsA(statement, AlterTableStmt))
        after_alter_table(castNode(AlterTableStmt, statement));
    else if (IsA(statement, CreateStmt))
        after_create_table(*castNode(CreateStmt, statement));
    else if (IsA(statement, CreateForeignTableStmt))
        after_create_table(castNode(CreateForeignTableStmt, statement)->base);
    else if (IsA(statement, ViewStmt) && castNode(ViewStmt, statement)->replace)
        refuse_if_materialized(castNode(ViewStmt, statement)->view);
    else if (IsA(statement, RuleStmt) && castNode(RuleStmt, statement)->event == CMD_SELECT)
        refuse_if_materialized(castNode(RuleStmt, statement)->relation);
}

} // namespace jsonlake::materialize
