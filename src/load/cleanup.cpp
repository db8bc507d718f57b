#include "load/cleanup.hpp"

#include "load/journal.hpp"
#include "pg/hook.hpp"
#include "pg/worker.hpp"

extern "C" {
#include "access/xact.h"
#include "catalog/objectaccess.h"
#include "commands/extension.h"
#include "storage/lock.h"
#include "tcop/utility.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::load {
namespace {

// The partitioned tables that the current statement is emptying or dropping.
List *emptied_tables = NIL;

object_access_hook_type next_object_access;
ProcessUtility_hook_type next_process_utility;

void object_access(ObjectAccessType access, Oid catalog, Oid object, int column, void *argument) {
    if (next_object_access != nullptr)
        next_object_access(access, catalog, object, column, argument);
    if ((access == OAT_DROP || access == OAT_TRUNCATE) && catalog == RelationRelationId && column == 0 &&
        get_rel_relkind(object) == RELKIND_PARTITIONED_TABLE && get_rel_persistence(object) != RELPERSISTENCE_TEMP) {
        MemoryContext caller_context = MemoryContextSwitchTo(TopMemoryContext);
        emptied_tables = lappend_oid(emptied_tables, object);
        MemoryContextSwitchTo(caller_context);
    }
}

void forget_table(Oid table) {
    // The hook runs in every database. In one without the extension, its names are anyone's to use.
    if (!OidIsValid(get_extension_oid("jsonlake", true)) || !OidIsValid(record_table("ledger")))
        return;
    // TRUNCATE announces a table before it locks it, and may then find that the name has passed to another.
    if ((pg::held_lock_modes(table) & LOCKBIT_ON(AccessExclusiveLock)) == 0)
        return;
    // The statement may have waited for a load.
    PushActiveSnapshot(GetLatestSnapshot());
    execute_as_extension("DELETE FROM jsonlake.ledger WHERE collection = $1", {{REGCLASSOID, ObjectIdGetDatum(table)}},
                         GetActiveSnapshot());
    if (get_rel_name(table) == nullptr)
        execute_as_extension(
            R"(WITH starts AS (DELETE FROM jsonlake.load_start WHERE collection = $1),
                    ends AS (DELETE FROM jsonlake.load_end WHERE collection = $1)
               DELETE FROM jsonlake.load_reject WHERE collection = $1)",
            {{REGCLASSOID, ObjectIdGetDatum(table)}}, GetActiveSnapshot());
    PopActiveSnapshot();
}

void forget_emptied_tables() {
    for (int i = 0; i < list_length(emptied_tables); ++i) {
        CommandCounterIncrement();
        forget_table(list_nth_oid(emptied_tables, i));
    }
}

void process_utility(PlannedStmt *plan, const char *text, bool read_only_tree, ProcessUtilityContext context,
                     ParamListInfo parameters, QueryEnvironment *environment, DestReceiver *receiver,
                     QueryCompletion *completion) {
    List *const outer_tables = std::exchange(emptied_tables, NIL);
    PG_TRY();
    {
        next_process_utility(plan, text, read_only_tree, context, parameters, environment, receiver, completion);
        forget_emptied_tables();
    }
    PG_CATCH();
    {
        list_free(std::exchange(emptied_tables, outer_tables));
        PG_RE_THROW();
    }
    PG_END_TRY();
    list_free(std::exchange(emptied_tables, outer_tables));
}

Datum trim_load_history(FunctionCallInfo fcinfo) {
    pg::require_owner(PG_GETARG_OID(0));
    // A load also leaves its start behind if the transaction that made its collection is rolled back.
    const uint64 loads = execute_as_extension(
        R"(WITH starts AS (DELETE FROM jsonlake.load_start
                           WHERE (collection = $1 OR collection NOT IN (SELECT oid FROM pg_class)) AND started < $2
                             AND (pg_visible_in_snapshot(transaction, pg_current_snapshot())
                                  OR load_id IN (SELECT load_id FROM jsonlake.load_end))
                           RETURNING load_id, collection),
                ends AS (DELETE FROM jsonlake.load_end WHERE load_id IN (SELECT load_id FROM starts)),
                rejects AS (DELETE FROM jsonlake.load_reject WHERE load_id IN (SELECT load_id FROM starts))
           SELECT FROM starts WHERE collection = $1)",
        {{REGCLASSOID, PG_GETARG_DATUM(0)}, {TIMESTAMPTZOID, PG_GETARG_DATUM(1)}});
    PG_RETURN_UINT64(loads);
}

} // namespace

void install_cleanup() {
    next_object_access = pg::install_hook(object_access_hook, object_access);
    next_process_utility = pg::install_hook(ProcessUtility_hook, process_utility, standard_ProcessUtility);
}

} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_trim_load_history, jsonlake::load::trim_load_history)
