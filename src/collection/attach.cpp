#include "collection/attach.hpp"

#include "pg/list.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/dependency.h"
#include "catalog/indexing.h"
#include "catalog/partition.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_inherits.h"
#include "catalog/pg_trigger.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/trigger.h"
#include "nodes/makefuncs.h"
#include "parser/parse_utilcmd.h"
#include "partitioning/partbounds.h"
#include "storage/lmgr.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
#include "utils/syscache.h"
}

namespace jsonlake::collection {
namespace {

struct Family {
    Relation parent;
    Relation partition;
    AttrMap *columns;            // the partition's number for each of the parent's
    std::span<Trigger> triggers; // the parent's

    Oid parent_id() const { return RelationGetRelid(parent); }
    Oid partition_id() const { return RelationGetRelid(partition); }
};

// Copies of the rows of pg_constraint in which `column` names the relation.
List *constraints_by(AttrNumber column, Oid relation) {
    Relation catalog = table_open(ConstraintRelationId, AccessShareLock);
    ScanKeyData key;
    ScanKeyInit(&key, column, BTEqualStrategyNumber, F_OIDEQ, ObjectIdGetDatum(relation));
    SysScanDesc scan = systable_beginscan(catalog, ConstraintRelidTypidNameIndexId,
                                          column == Anum_pg_constraint_conrelid, nullptr, 1, &key);
    List *rows = NIL;
    while (HeapTuple row = systable_getnext(scan))
        rows = lappend(rows, heap_copytuple(row));
    systable_endscan(scan);
    table_close(catalog, AccessShareLock);
    return rows;
}

FormData_pg_constraint &constraint_in(HeapTuple row) {
    return *reinterpret_cast<Form_pg_constraint>(GETSTRUCT(row));
}

void update_catalog(Oid catalog_id, HeapTuple row) {
    Relation catalog = table_open(catalog_id, RowExclusiveLock);
    CatalogTupleUpdate(catalog, &row->t_self, row);
    table_close(catalog, RowExclusiveLock);
}

void depend(Oid catalog, Oid object, Oid referenced_catalog, Oid referenced, DependencyType type) {
    const ObjectAddress from{catalog, object, 0};
    const ObjectAddress to{referenced_catalog, referenced, 0};
    recordDependencyOn(&from, &to, type);
}

void inherit(const Family &family) {
    for (int i = 0; i < family.columns->maplen; ++i) {
        if (family.columns->attnums[i] == InvalidAttrNumber)
            continue;
        HeapTuple row = SearchSysCacheCopyAttNum(family.partition_id(), family.columns->attnums[i]);
        auto &column = *reinterpret_cast<Form_pg_attribute>(GETSTRUCT(row));
        column.attislocal = false;
        column.attinhcount = 1;
#if PG_VERSION_NUM >= 170000
        column.attidentity = TupleDescAttr(RelationGetDescr(family.parent), i)->attidentity;
#endif
        update_catalog(AttributeRelationId, row);
    }
    for (HeapTuple row : pg::each<HeapTupleData>(constraints_by(Anum_pg_constraint_conrelid, family.partition_id()))) {
        constraint_in(row).conislocal = false;
        constraint_in(row).coninhcount = 1;
        update_catalog(ConstraintRelationId, row);
    }
    StoreSingleInheritance(family.partition_id(), family.parent_id(), 1);
    depend(RelationRelationId, family.partition_id(), RelationRelationId, family.parent_id(), DEPENDENCY_AUTO);
}

List *bound_at(json::Day day) {
    PartitionRangeDatum *bound = makeNode(PartitionRangeDatum);
    bound->kind = PARTITION_RANGE_DATUM_VALUE;
    bound->value = pg::as_node(makeConst(DATEOID, -1, InvalidOid, sizeof day, DateADTGetDatum(day), false, true));
    bound->location = -1;
    return list_make1(bound);
}

PartitionBoundSpec *checked_bounds(const Family &family, DayRange range) {
    PartitionBoundSpec *bounds = makeNode(PartitionBoundSpec);
    bounds->strategy = PARTITION_STRATEGY_RANGE;
    bounds->lowerdatums = bound_at(range.first);
    bounds->upperdatums = bound_at(range.end);
    bounds->location = -1;
    check_new_partition_bound(RelationGetRelationName(family.partition), family.parent, bounds, nullptr);
    return bounds;
}

// Core's StorePartitionBound reads the bounds of all other partitions each time, to find a default one. There is none.
void store_bounds(const Family &family, const PartitionBoundSpec *bounds) {
    Relation catalog = table_open(RelationRelationId, RowExclusiveLock);
    int column = Anum_pg_class_relpartbound;
    Datum text = CStringGetTextDatum(nodeToString(bounds));
    bool is_null = false;
    HeapTuple row = heap_modify_tuple_by_cols(SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(family.partition_id())),
                                              RelationGetDescr(catalog), 1, &column, &text, &is_null);
    reinterpret_cast<Form_pg_class>(GETSTRUCT(row))->relispartition = true;
    CatalogTupleUpdate(catalog, &row->t_self, row);
    table_close(catalog, RowExclusiveLock);
}

void clone_index(const Family &family, Oid index_id) {
    Relation index = index_open(index_id, AccessShareLock);
    Oid constraint = InvalidOid;
    IndexStmt *statement = generateClonedIndexStmt(nullptr, index, family.columns, &constraint);
    DefineIndex(family.partition_id(), statement, InvalidOid, index_id, constraint,
#if PG_VERSION_NUM >= 160000
                -1,
#endif
                true, false, false, false, false);
    index_close(index, AccessShareLock);
}

CreateTrigStmt *trigger_statement(const Family &family, const Trigger &trigger) {
    CreateTrigStmt *statement = makeNode(CreateTrigStmt);
    statement->trigname = trigger.tgname;
    statement->isconstraint = OidIsValid(trigger.tgconstraint);
    statement->row = true;
    statement->timing = static_cast<int16>(trigger.tgtype & TRIGGER_TYPE_TIMING_MASK);
    statement->events = static_cast<int16>(trigger.tgtype & TRIGGER_TYPE_EVENT_MASK);
    statement->deferrable = trigger.tgdeferrable;
    statement->initdeferred = trigger.tginitdeferred;
    for (char *argument : std::span(trigger.tgargs, trigger.tgnargs))
        statement->args = lappend(statement->args, makeString(argument));
    for (const AttrNumber column : std::span(trigger.tgattr, trigger.tgnattr))
        statement->columns = lappend(statement->columns, makeString(get_attname(family.parent_id(), column, false)));
    return statement;
}

void clone_row_trigger(const Family &family, const Trigger &trigger) {
    auto *condition = static_cast<List *>(trigger.tgqual != nullptr ? stringToNode(trigger.tgqual) : nullptr);
    for (const int row : {PRS2_OLD_VARNO, PRS2_NEW_VARNO})
        condition = map_partition_varattnos(condition, row, family.partition, family.parent);
    CreateTriggerFiringOn(trigger_statement(family, trigger), nullptr, family.partition_id(), trigger.tgconstrrelid,
                          InvalidOid, InvalidOid, trigger.tgfoid, trigger.tgoid, pg::as_node(condition), false, true,
                          trigger.tgenabled);
}

// The end of a foreign key at which the parent stands.
enum class KeyEnd : uint8_t { Referencing, Referenced };

struct ForeignKey {
    Oid referencing_table;
    Oid referenced_table;
    Oid index;
    int count;
    int nulled_count;
    std::array<AttrNumber, INDEX_MAX_KEYS> referencing, referenced, nulled;
    std::array<Oid, INDEX_MAX_KEYS> pk_fk_equal, pk_pk_equal, fk_fk_equal;
};

// The parent's key, with the partition in its place.
ForeignKey partition_key(const Family &family, HeapTuple row, KeyEnd end) {
    ForeignKey key{constraint_in(row).conrelid, constraint_in(row).confrelid, constraint_in(row).conindid};
    DeconstructFkConstraintRow(row, &key.count, key.referencing.data(), key.referenced.data(), key.pk_fk_equal.data(),
                               key.pk_pk_equal.data(), key.fk_fk_equal.data(), &key.nulled_count, key.nulled.data());
    for (AttrNumber &column : std::span(end == KeyEnd::Referencing ? key.referencing : key.referenced).first(key.count))
        column = family.columns->attnums[column - 1];
    if (end == KeyEnd::Referencing) {
        key.referencing_table = family.partition_id();
    } else {
        key.referenced_table = family.partition_id();
        key.index = index_get_partition(family.partition, key.index);
    }
    return key;
}

Oid create_constraint(const FormData_pg_constraint &model, const ForeignKey &key) {
    const Oid schema = get_rel_namespace(key.referencing_table);
    const char *name = NameStr(model.conname);
    if (ConstraintNameIsUsed(CONSTRAINT_RELATION, key.referencing_table, name))
        name = ChooseConstraintName(get_rel_name(key.referencing_table), get_rel_name(key.referenced_table), "fkey",
                                    schema, NIL);
    return CreateConstraintEntry(
        name, schema, CONSTRAINT_FOREIGN, model.condeferrable, model.condeferred,
#if PG_VERSION_NUM >= 180000
        model.conenforced,
#endif
        model.convalidated, model.oid, key.referencing_table, key.referencing.data(), key.count, key.count, InvalidOid,
        key.index, key.referenced_table, key.referenced.data(), key.pk_fk_equal.data(), key.pk_pk_equal.data(),
        key.fk_fk_equal.data(), key.count, model.confupdtype, model.confdeltype, key.nulled.data(), key.nulled_count,
        model.confmatchtype, nullptr, nullptr, nullptr, false, 1, false,
#if PG_VERSION_NUM >= 180000
        model.conperiod,
#endif
        false);
}

void clone_foreign_key(const Family &family, HeapTuple row, KeyEnd end) {
    const Oid model = constraint_in(row).oid;
    const ForeignKey key = partition_key(family, row, end);
    const Oid constraint = create_constraint(constraint_in(row), key);
    const bool is_referencing = end == KeyEnd::Referencing;
    depend(ConstraintRelationId, constraint, ConstraintRelationId, model,
           is_referencing ? DEPENDENCY_PARTITION_PRI : DEPENDENCY_INTERNAL);
    if (is_referencing)
        depend(ConstraintRelationId, constraint, RelationRelationId, family.partition_id(), DEPENDENCY_PARTITION_SEC);
    CommandCounterIncrement();

    for (const Trigger &trigger : family.triggers) {
        if (trigger.tgconstraint != model || (RI_FKey_trigger_type(trigger.tgfoid) == RI_TRIGGER_FK) != is_referencing)
            continue;
        CreateTrigStmt *statement = trigger_statement(family, trigger);
        statement->trigname = pstrdup(is_referencing ? "RI_ConstraintTrigger_c" : "RI_ConstraintTrigger_a");
        CreateTrigger(statement, nullptr, family.partition_id(), trigger.tgconstrrelid, constraint, key.index,
                      trigger.tgfoid, trigger.tgoid, nullptr, true, false);
        CommandCounterIncrement();
    }
}

List *constraints_at(KeyEnd end, Oid table) {
    return constraints_by(end == KeyEnd::Referencing ? Anum_pg_constraint_conrelid : Anum_pg_constraint_confrelid,
                          table);
}

// Against changes to the keys and to their indexes. Writers are not held up.
void lock_other_ends(Oid table) {
    for (const KeyEnd end : {KeyEnd::Referencing, KeyEnd::Referenced})
        for (HeapTuple row : pg::each<HeapTupleData>(constraints_at(end, table)))
            if (const FormData_pg_constraint &key = constraint_in(row); key.contype == CONSTRAINT_FOREIGN)
                LockRelationOid(end == KeyEnd::Referencing ? key.confrelid : key.conrelid, ShareUpdateExclusiveLock);
}

// A key whose other table is partitioned has a child for each partition there. Those are not for us.
void clone_foreign_keys(const Family &family, KeyEnd end) {
    const List *rows = constraints_at(end, family.parent_id());
    List *ids = NIL;
    for (HeapTuple row : pg::each<HeapTupleData>(rows))
        ids = lappend_oid(ids, constraint_in(row).oid);
    for (HeapTuple row : pg::each<HeapTupleData>(rows))
        if (constraint_in(row).contype == CONSTRAINT_FOREIGN && !list_member_oid(ids, constraint_in(row).conparentid))
            clone_foreign_key(family, row, end);
}

Family open_family(Relation parent, Oid partition) {
    Family family{parent, table_open(partition, AccessExclusiveLock)};
#if PG_VERSION_NUM >= 160000
    family.columns = build_attrmap_by_name(RelationGetDescr(family.partition), RelationGetDescr(parent), false);
#else
    family.columns = build_attrmap_by_name(RelationGetDescr(family.partition), RelationGetDescr(parent));
#endif
    // A copy, since the parent's cache entry is about to be rebuilt.
    if (const TriggerDesc *triggers = CopyTriggerDesc(parent->trigdesc))
        family.triggers = std::span(triggers->triggers, triggers->numtriggers);
    return family;
}

void clone_dependents(const Family &family) {
    for (const Oid index_id : pg::each<Oid>(RelationGetIndexList(family.parent)))
        clone_index(family, index_id);
    for (const Trigger &trigger : family.triggers)
        if (TRIGGER_FOR_ROW(trigger.tgtype) && !trigger.tgisinternal)
            clone_row_trigger(family, trigger);
    CommandCounterIncrement();
    clone_foreign_keys(family, KeyEnd::Referencing);
    clone_foreign_keys(family, KeyEnd::Referenced);
}

} // namespace

void attach_empty_partitions(Relation parent, std::span<const EmptyPartition> partitions) {
    lock_other_ends(RelationGetRelid(parent));
    // In one command, so that the parent's list of partitions is built once.
    const std::span<Family> families = pg::allocate_array<Family>(partitions.size());
    for (size_t i = 0; i < partitions.size(); ++i) {
        if (i > 0 && partitions[i].range.first < partitions[i - 1].range.end)
            elog(ERROR, "new partitions are out of order");
        const Family &family = families[i] = open_family(parent, partitions[i].table);
        store_bounds(family, checked_bounds(family, partitions[i].range));
        inherit(family);
    }
    // This also invalidates that list.
    SetRelationHasSubclass(RelationGetRelid(parent), true);
    CommandCounterIncrement();

    for (const Family &family : families) {
        clone_dependents(family);
        table_close(family.partition, NoLock);
    }
}

} // namespace jsonlake::collection
