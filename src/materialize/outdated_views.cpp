#include "materialize/outdated_views.hpp"

#include "materialize/rebuild.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"

#include <map>

extern "C" {
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "catalog/pg_proc.h"
#include "commands/extension.h"
#include "nodes/makefuncs.h"
#include "parser/parse_func.h"
#include "parser/parse_type.h"
}

namespace jsonlake::materialize {
namespace {

std::map<Oid, SubTransactionId> outdated; // by table

void note_view(Oid table) {
    pg::entry([&] { outdated.emplace(table, GetCurrentSubTransactionId()); });
}

// An extension's update restates its objects, and they may not work until it ends.
void note_users(Oid catalog, Oid object) {
    const List *tables = creating_extension ? NIL : materialized_views_using(catalog, object);
    for (const Oid table : pg::each<Oid>(tables))
        note_view(table);
}

void note_type(List *name) {
    note_users(TypeRelationId, typenameTypeId(nullptr, makeTypeNameFromNameList(name)));
}

void note_row_type(const RangeVar *name) {
    note_users(TypeRelationId, get_rel_type_id(RangeVarGetRelid(name, NoLock, true)));
}

void note_altered_table(const AlterTableStmt *statement) {
    for (const AlterTableCmd *command : pg::each<AlterTableCmd>(statement->cmds)) {
        if (command->subtype == AT_AddColumn || command->subtype == AT_DropColumn ||
            command->subtype == AT_AlterColumnType)
            note_row_type(statement->relation);
#if PG_VERSION_NUM >= 170000
        if (command->subtype == AT_SetExpression) {
            const Oid table = RangeVarGetRelid(statement->relation, NoLock, true);
            note_users(RelationRelationId, get_rel_relispartition(table) ? get_partition_parent(table, true) : table);
        }
#endif
    }
}

void note_statement(Node *statement) {
    if (IsA(statement, AlterTableStmt)) {
        note_altered_table(castNode(AlterTableStmt, statement));
    } else if (IsA(statement, AlterEnumStmt)) {
        note_type(castNode(AlterEnumStmt, statement)->typeName);
    } else if (IsA(statement, AlterDomainStmt)) {
        note_type(castNode(AlterDomainStmt, statement)->typeName);
    } else if (IsA(statement, AlterFunctionStmt)) {
        const auto *change = castNode(AlterFunctionStmt, statement);
        note_users(ProcedureRelationId, LookupFuncWithArgs(change->objtype, change->func, true));
    } else if (IsA(statement, RenameStmt)) {
        const auto *change = castNode(RenameStmt, statement);
        if (change->renameType == OBJECT_ATTRIBUTE || change->renameType == OBJECT_COLUMN)
            note_row_type(change->relation);
    }
}

} // namespace

void note_defined_function(Oid function) {
    note_users(ProcedureRelationId, function);
}

// A partition stays behind when its table gets another schema or owner, and goes when the old one is dropped.
void note_dropped_table(Oid table) {
    if (const Oid view = view_above(table); OidIsValid(view))
        note_view(view);
}

void rebuild_outdated_views(Node *statement) {
    note_statement(statement);
    while (!outdated.empty()) {
        const Oid table = outdated.begin()->first;
        outdated.erase(outdated.begin());
        if (const std::optional<Definition> definition = definition_of(table))
            replace_outdated_rows(*definition);
    }
}

void forget_outdated_views(SubTransactionId first) {
    std::erase_if(outdated, [&](const auto &entry) { return entry.second >= first; });
}

} // namespace jsonlake::materialize
