#include "materialize/definition.hpp"

#include "collection/access_method.hpp"
#include "collection/partitions.hpp"
#include "collection/settings.hpp"
#include "materialize/dependencies.hpp"
#include "materialize/view_query.hpp"
#include "pg/catalog.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/relation_cache.hpp"
#include "pg/result_row.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/partition.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_trigger.h"
#include "commands/trigger.h"
#include "funcapi.h"
#include "replication/logicalworker.h"
#include "utils/catcache.h"
#include "utils/fmgroids.h"
#include "utils/guc.h"
#include "utils/syscache.h"
}

namespace jsonlake::materialize {
namespace {

constexpr std::array<std::string_view, 3> mode_names{"on statement", "on commit", "on demand"};

std::optional<Definition> parse_trigger(Oid table, Oid function, const char *condition) {
    if (condition == nullptr || !pg::is_own_function(function, "jsonlake_refuse_write"))
        return std::nullopt;
    const FuncExpr *call = pg::as_own_call(static_cast<Node *>(stringToNode(condition)), "jsonlake_materializes");
    if (call == nullptr)
        return std::nullopt;
    std::array<Datum, 5> arguments{};
    for (size_t i = 0; Node * argument : pg::each<Node>(call->args)) {
        if (!IsA(argument, Const) || castNode(Const, argument)->constisnull)
            return std::nullopt;
        arguments[i++] = castNode(Const, argument)->constvalue;
    }
    const auto *mode = std::ranges::find(mode_names, pg::varlena_bytes(arguments[2]));
    if (mode == mode_names.end())
        return std::nullopt;
    return Definition{table,
                      DatumGetObjectId(arguments[0]),
                      DatumGetObjectId(arguments[1]),
                      static_cast<Mode>(mode - mode_names.begin()),
                      {*DatumGetName(arguments[3]), *DatumGetName(arguments[4])}};
}

std::optional<Definition> read_triggers(Oid index, AttrNumber column, Oid value) {
    ScanKeyData key;
    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(value));
    Relation triggers = table_open(TriggerRelationId, AccessShareLock);
    SysScanDesc scan = systable_beginscan(triggers, index, true, nullptr, 1, &key);
    std::optional<Definition> definition;
    for (HeapTuple row = nullptr; !definition && (row = systable_getnext(scan)) != nullptr;) {
        const auto *form = reinterpret_cast<Form_pg_trigger>(GETSTRUCT(row));
        bool is_null = false;
        const Datum condition = heap_getattr(row, Anum_pg_trigger_tgqual, RelationGetDescr(triggers), &is_null);
        definition = parse_trigger(form->tgrelid, form->tgfoid, is_null ? nullptr : TextDatumGetCString(condition));
    }
    systable_endscan(scan);
    table_close(triggers, AccessShareLock);
    return definition;
}

Views derive_definitions(Relation collection) {
    const List *triggers = triggers_naming(RelationRelationId, RelationGetRelid(collection));
    const std::span<Definition> definitions = pg::allocate_array<Definition>(list_length(triggers));
    size_t count = 0;
    for (const Oid trigger : pg::each<Oid>(triggers))
        if (const auto found = definition_in_trigger(trigger);
            found && found->collection == RelationGetRelid(collection))
            definitions[count++] = *found;
    // All writers then lock the tables in one order.
    std::ranges::sort(definitions.first(count), {},
                      [](const Definition &definition) { return std::pair(definition.mode, definition.table); });
    return definitions.first(count);
}

pg::RelationCache<Views> definitions_cache(derive_definitions, true);

bool has_any_definition() {
    CatCList *functions = SearchSysCacheList1(PROCNAMEARGSNSP, CStringGetDatum("materializes"));
    bool found = false;
    for (int i = 0; i < functions->n_members; ++i) {
        const Oid function = reinterpret_cast<Form_pg_proc>(GETSTRUCT(&functions->members[i]->tuple))->oid;
        found |= triggers_naming(ProcedureRelationId, function) != NIL;
    }
    ReleaseSysCacheList(functions);
    return found;
}

Datum refuse_write(FunctionCallInfo fcinfo) {
    require_trigger_call(fcinfo);
    const auto &event = *reinterpret_cast<TriggerData *>(fcinfo->context);
    const Oid oid = RelationGetRelid(event.tg_relation);
    const Oid table = event.tg_relation->rd_rel->relispartition ? get_partition_parent(oid, true) : oid;
    // A parallel restore may bring the row trigger first, then rows, and then the definition.
    const bool is_defined = definition_of(table).has_value();
    // A subscription to all tables brings the rows that the documents are about to give.
    if (is_defined && IsLogicalWorker())
        return PointerGetDatum(nullptr);
    if (is_defined && SessionReplicationRole != SESSION_REPLICATION_ROLE_REPLICA)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("cannot change materialized view \"%s\"", get_rel_name(table)),
                errhint("Change the documents in its collection."));
    return PointerGetDatum(TRIGGER_FIRED_BY_UPDATE(event.tg_event) ? event.tg_newtuple : event.tg_trigtuple);
}

Datum materializes(FunctionCallInfo /*fcinfo*/) {
    PG_RETURN_BOOL(true);
}

Datum describe_definition(FunctionCallInfo fcinfo) {
    const std::optional<Definition> definition = definition_in_trigger(PG_GETARG_OID(0));
    if (!definition)
        PG_RETURN_NULL();
    return pg::result_row(fcinfo, {ObjectIdGetDatum(definition->view), ObjectIdGetDatum(definition->collection),
                                   pg::varlena_datum(mode_names[static_cast<size_t>(definition->mode)])});
}

} // namespace

Views definitions_on(Relation collection) {
    return definitions_cache.get(collection);
}

Views definitions_on(Relation collection, Mode mode) {
    const Views all = definitions_on(collection);
    return {std::ranges::lower_bound(all, mode, {}, &Definition::mode),
            std::ranges::upper_bound(all, mode, {}, &Definition::mode)};
}

std::optional<Definition> definition_in_trigger(Oid trigger) {
    return read_triggers(TriggerOidIndexId, Anum_pg_trigger_oid, trigger);
}

std::optional<Definition> definition_of(Oid table) {
    return read_triggers(TriggerRelidNameIndexId, Anum_pg_trigger_tgrelid, table);
}

Oid view_above(Oid table) {
    if (!get_rel_relispartition(table) || get_rel_relkind(table) != RELKIND_RELATION)
        return InvalidOid;
    const Oid parent = get_partition_parent(table, true);
    return definition_of(parent) ? parent : InvalidOid;
}

std::optional<Definition> definition_of(Relation table, const char *trigger_name) {
    const TriggerDesc *triggers = table->trigdesc;
    for (int i = 0; triggers != nullptr && i < triggers->numtriggers; ++i) {
        const Trigger &trigger = triggers->triggers[i];
        if (trigger_name != nullptr && strcmp(trigger.tgname, trigger_name) != 0)
            continue;
        if (const auto definition = parse_trigger(RelationGetRelid(table), trigger.tgfoid, trigger.tgqual))
            return definition;
    }
    return std::nullopt;
}

List *materialized_views_using(Oid catalog, Oid object) {
    // The search reads the text of all functions, which other databases are spared.
    const List *triggers = has_any_definition() ? triggers_using(catalog, object) : NIL;
    List *tables = NIL;
    for (const Oid trigger : pg::each<Oid>(triggers))
        if (const std::optional<Definition> definition = definition_in_trigger(trigger))
            tables = list_append_unique_oid(tables, definition->table);
    return tables;
}

void require_trigger_call(FunctionCallInfo fcinfo) {
    if (!CALLED_AS_TRIGGER(fcinfo))
        ereport(ERROR, errcode(ERRCODE_E_R_I_E_TRIGGER_PROTOCOL_VIOLATED),
                errmsg("function must be called as a trigger"));
}

void require_followable(Oid partition) {
    Relation relation = relation_open(partition, AccessShareLock);
    const collection::Settings *settings = collection::settings_of(relation);
    const std::optional<collection::DayRange> range = collection::partition_range(partition);
    if (!collection::uses_access_method(relation) || !RelationIsPermanent(relation) || settings == nullptr || !range ||
        *range != collection::DayRange::around(range->first, settings->monthly))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("materialized views cannot follow partition \"%s\"", RelationGetRelationName(relation)),
                errdetail("Each partition must be logged, use access method %s and hold one day, or one month if the "
                          "collection is partitioned by month.",
                          collection::access_method_name));
    relation_close(relation, NoLock);
}

void require_repeatable(const Definition &definition) {
    pg::run_as(pg::relation_owner(definition.table), [&] { ViewQuery::of(definition.view).require_repeatable(); });
}

void adopt_definition(const Definition &definition) {
    // Its query will run within every write to the collection, as a trigger's function would.
    pg::require_owner(definition.table);
    pg::require_privilege(definition.collection, ACL_TRIGGER);

    const ViewQuery query = ViewQuery::of(definition.view);
    query.require_repeatable();
    if (query.collection() != definition.collection)
        ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                errmsg("view \"%s\" does not read \"%s\"", get_rel_name(definition.view),
                       get_rel_name(definition.collection)));

    const ObjectAddress table{RelationRelationId, definition.table, 0};
    for (const Oid view_id : pg::each<Oid>(query.views())) {
        const ObjectAddress view{RelationRelationId, view_id, 0};
        recordDependencyOn(&table, &view, DEPENDENCY_NORMAL);
    }
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_refuse_write, jsonlake::materialize::refuse_write)
JSONLAKE_SQL_FUNCTION(jsonlake_materializes, jsonlake::materialize::materializes)
JSONLAKE_SQL_FUNCTION(jsonlake_describe_definition, jsonlake::materialize::describe_definition)
