#include "collection/partitions.hpp"

#include "collection/access_method.hpp"
#include "collection/attach.hpp"
#include "collection/missing_days.hpp"
#include "collection/replanning.hpp"
#include "pg/catalog.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/scratch_context.hpp"
#include "pg/sql.hpp"
#include "pg/worker.hpp"

#include <algorithm>

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/partition.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "commands/tablecmds.h"
#include "commands/tablespace.h"
#include "partitioning/partbounds.h"
#include "storage/lmgr.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/inval.h"
#include "utils/partcache.h"
#include "utils/syscache.h"
}

namespace jsonlake::collection {

int max_new_partitions;

namespace {

struct NewPartition {
    Oid table;
    DayRange range;
    bool monthly;
    NameData access_method;
};

struct Date {
    int year = 0;
    int month = 0;
    int day = 0;

    explicit Date(json::Day from) { j2date(from + POSTGRES_EPOCH_JDATE, &year, &month, &day); }
};

json::Day day_of(int year, int month, int day) {
    return date2j(year, month, day) - POSTGRES_EPOCH_JDATE;
}

void inherit_replica_index(Relation table, Oid partition_id) {
    const Oid index = RelationGetReplicaIndex(table);
    if (!OidIsValid(index))
        return;
    Relation partition = table_open(partition_id, NoLock);
    const Oid own_index = index_get_partition(partition, index);
    table_close(partition, NoLock);
    pg::execute(psprintf("ALTER TABLE %s REPLICA IDENTITY USING INDEX %s", pg::qualified_name(partition_id),
                         quote_identifier(get_rel_name(own_index))));
}

// Default privileges may give a role rights on the partition that it has been denied on the table.
void revoke_excess_privileges(Oid table, Oid partition) {
    HeapTuple row = SearchSysCacheCopy1(RELOID, ObjectIdGetDatum(partition));
    bool is_null = false;
    const Datum stored = SysCacheGetAttr(RELOID, row, Anum_pg_class_relacl, &is_null);
    if (is_null)
        return;
    const Acl *grants = DatumGetAclP(stored);
    for (const AclItem &grant : std::span(ACL_DAT(grants), ACL_NUM(grants))) {
        const AclMode granted = ACLITEM_GET_PRIVS(grant);
        if (grant.ai_grantee == grant.ai_grantor ||
            pg_class_aclmask(table, grant.ai_grantee, granted, ACLMASK_ALL) == granted)
            continue;
        const char *role =
            grant.ai_grantee == ACL_ID_PUBLIC ? "PUBLIC" : quote_identifier(GetUserNameFromId(grant.ai_grantee, false));
        pg::execute(psprintf("REVOKE ALL ON %s FROM %s", pg::qualified_name(partition), role));
    }
}

// CREATE TABLE ... PARTITION OF would lock readers out.
Oid create_unattached(Relation table, const NewPartition &partition) {
    const Date first(partition.range.first);
    const char *label = partition.monthly ? psprintf("%04d%02d", first.year, first.month)
                                          : psprintf("%04d%02d%02d", first.year, first.month, first.day);
    const Oid schema = RelationGetNamespace(table);
    const char *bare_name = ChooseRelationName(RelationGetRelationName(table), nullptr, label, schema, false);
    const char *name = quote_qualified_identifier(get_namespace_name(schema), bare_name);
    const char *parent = pg::qualified_name(partition.table);
    const Oid tablespace = table->rd_rel->reltablespace;

    pg::set_locally("default_tablespace", OidIsValid(tablespace) ? get_tablespace_name(tablespace) : "");
    pg::execute(psprintf("CREATE TABLE %s (LIKE %s INCLUDING COMPRESSION INCLUDING CONSTRAINTS INCLUDING DEFAULTS "
                         "INCLUDING GENERATED INCLUDING STORAGE) USING %s",
                         name, parent, quote_identifier(NameStr(partition.access_method))));
    // Default privileges may open the partition to roles that the table's policies restrict.
    if (table->rd_rel->relrowsecurity)
        pg::execute(psprintf("ALTER TABLE %s ENABLE ROW LEVEL SECURITY", name));
    if (table->rd_rel->relreplident == REPLICA_IDENTITY_FULL)
        pg::execute(psprintf("ALTER TABLE %s REPLICA IDENTITY FULL", name));
    const Oid oid = get_relname_relid(bare_name, schema);
    revoke_excess_privileges(partition.table, oid);
    return oid;
}

void create_missing(Relation table, std::span<const NewPartition> wanted) {
    std::span<EmptyPartition> created = pg::allocate_array<EmptyPartition>(wanted.size());
    size_t count = 0;
    for (const NewPartition &partition : wanted)
        if (!OidIsValid(find_partition(table, partition.range.first)))
            created[count++] = {create_unattached(table, partition), partition.range};
    if ((created = created.first(count)).empty())
        return;
    attach_empty_partitions(table, created);
    for (const EmptyPartition &partition : created) {
        if (table->rd_rel->relreplident == REPLICA_IDENTITY_INDEX)
            inherit_replica_index(table, partition.table);
        inherit_missing_day_locks(table, partition.table);
    }
}

void make_here(std::span<const NewPartition> partitions) {
    Relation table = table_open(partitions.front().table, ShareUpdateExclusiveLock);
    AcceptInvalidationMessages();
    pg::in_scratch_context([&] { pg::run_as(table->rd_rel->relowner, [&] { create_missing(table, partitions); }); });
    table_close(table, NoLock);
}

void make_in_worker(std::string_view argument) {
    const std::span<NewPartition> partitions = pg::allocate_array<NewPartition>(argument.size() / sizeof(NewPartition));
    argument.copy(reinterpret_cast<char *>(partitions.data()), partitions.size_bytes());
    make_here(partitions);
}

// Writers take turns, so that a crowd at midnight needs one worker, and does not use up the server's slots for them.
bool try_make_in_worker(Relation table, std::span<const NewPartition> partitions) {
    LockDatabaseObject(RelationRelationId, RelationGetRelid(table), 0, ExclusiveLock);
    bool exist = std::ranges::all_of(partitions, [&](const NewPartition &partition) {
        return OidIsValid(find_partition(table, partition.range.first));
    });
    if (!exist && pg::run_in_worker(make_in_worker,
                                    {reinterpret_cast<const char *>(partitions.data()), partitions.size_bytes()})) {
        // Again, for those who have read the table while the worker was committing.
        for (const NewPartition &partition : partitions)
            inherit_missing_day_locks(table, find_partition(table, partition.range.first));
        exist = true;
    }
    UnlockDatabaseObject(RelationRelationId, RelationGetRelid(table), 0, ExclusiveLock);
    return exist;
}

// A worker's lock on the table ends at once. Ours would make other writers of new days wait for this transaction.
void make(Relation table, std::span<const NewPartition> partitions) {
    constexpr int modes_that_stop_a_worker = -LOCKBIT_ON(ShareUpdateExclusiveLock);
    const bool stops_worker = (pg::held_lock_modes(RelationGetRelid(table)) & modes_that_stop_a_worker) != 0;
    if (!stops_worker && try_make_in_worker(table, partitions))
        return;
    make_here(partitions);
    announce_unfinished_partition(RelationGetRelid(table));
}

std::optional<json::Day> bound_day(const List *datums) {
    const auto *datum = linitial_node(PartitionRangeDatum, datums);
    if (datum->kind != PARTITION_RANGE_DATUM_VALUE)
        return std::nullopt;
    const Const *value = castNode(Const, datum->value);
    return value->consttype == DATEOID ? std::optional(DatumGetDateADT(value->constvalue)) : std::nullopt;
}

Datum partition_day(FunctionCallInfo fcinfo) {
    const std::optional<DayRange> range = partition_range(PG_GETARG_OID(0));
    if (!range)
        PG_RETURN_NULL();
    PG_RETURN_DATEADT(range->first);
}

} // namespace

DayRange DayRange::around(json::Day day, bool monthly) {
    if (!monthly)
        return {day, day + 1};
    const Date date(day);
    return {day_of(date.year, date.month, 1), day_of(date.year + date.month / 12, date.month % 12 + 1, 1)};
}

bool is_partitioned_by_day(Relation table, AttrNumber day_column) {
    PartitionKey key = RelationGetPartitionKey(table);
    return key != nullptr && key->strategy == PARTITION_STRATEGY_RANGE && key->partnatts == 1 &&
           key->partattrs[0] == day_column && key->parttypid[0] == DATEOID;
}

bool is_partitioned_by_date(const RangeTblEntry &entry) {
    if (entry.rtekind != RTE_RELATION || entry.relkind != RELKIND_PARTITIONED_TABLE)
        return false;
    Relation table = table_open(entry.relid, entry.rellockmode);
    const bool by_date = is_partitioned_by_day(table, RelationGetPartitionKey(table)->partattrs[0]);
    table_close(table, NoLock);
    return by_date;
}

Oid find_partition(Relation table, PartitionDesc partitions, json::Day day) {
    if (partitions->nparts == 0)
        return InvalidOid;
    PartitionKey key = RelationGetPartitionKey(table);
    PartitionBoundInfo bounds = partitions->boundinfo;
    Datum value = DateADTGetDatum(day);
    bool is_equal = false;
    int index = bounds->indexes[partition_range_datum_bsearch(key->partsupfunc, key->partcollation, bounds, 1, &value,
                                                              &is_equal) +
                                1];
    if (index < 0)
        index = bounds->default_index;
    return index >= 0 ? partitions->oids[index] : InvalidOid;
}

Oid find_partition(Relation table, json::Day day) {
    // Rebuilding the descriptor leaves garbage for every partition.
    Oid partition = InvalidOid;
    pg::in_scratch_context([&] { partition = find_partition(table, RelationGetPartitionDesc(table, true), day); });
    return partition;
}

std::optional<DayRange> partition_range(Oid partition) {
    HeapTuple row = SearchSysCache1(RELOID, ObjectIdGetDatum(partition));
    if (!HeapTupleIsValid(row))
        return std::nullopt;
    bool is_null = false;
    const Datum stored = SysCacheGetAttr(RELOID, row, Anum_pg_class_relpartbound, &is_null);
    const auto *bound =
        is_null ? nullptr : static_cast<PartitionBoundSpec *>(stringToNode(TextDatumGetCString(stored)));
    ReleaseSysCache(row);
    if (bound == nullptr || bound->lowerdatums == NIL)
        return std::nullopt;
    const auto first = bound_day(bound->lowerdatums);
    const auto end = bound_day(bound->upperdatums);
    return first && end ? std::optional(DayRange{*first, *end}) : std::nullopt;
}

void pass_owner_to_partitions(Relation table) {
    for (const Oid partition : pg::each<Oid>(find_inheritance_children(RelationGetRelid(table), AccessExclusiveLock)))
        ATExecChangeOwner(partition, table->rd_rel->relowner, false, AccessExclusiveLock);
    CommandCounterIncrement();
}

void PartitionMaker::make_missing(std::span<const json::Day> days) {
    const std::span<NewPartition> requests = pg::allocate_array<NewPartition>(days.size());
    size_t count = 0;
    for (const json::Day day : days) {
        if ((count > 0 && requests[count - 1].range.contains(day)) || OidIsValid(find_partition(table_, day)))
            continue;
        pg::entry([&] { json::require_valid_day(day); });
        if (kind_ == Kind::Collection && ++made_ > max_new_partitions)
            ereport(ERROR, errcode(ERRCODE_CONFIGURATION_LIMIT_EXCEEDED),
                    errmsg("statement needs more than %d new partitions of \"%s\"", max_new_partitions,
                           RelationGetRelationName(table_)),
                    errhint("Check the dates, or raise jsonlake.max_new_partitions."));
        requests[count] = {RelationGetRelid(table_), DayRange::around(day, monthly_), monthly_};
        namestrcpy(&requests[count++].access_method, kind_ == Kind::View ? "heap" : access_method_name);
    }

    // Enough to outweigh the start of a worker, which holds several locks for each.
    constexpr size_t batch = 32;
    for (size_t first = 0; first < count; first += batch)
        make(table_, requests.subspan(first, std::min(batch, count - first)));
}

Oid PartitionMaker::ensure(json::Day day) {
    Oid partition = find_partition(table_, day);
    if (!OidIsValid(partition)) {
        make_missing({&day, 1});
        partition = find_partition(table_, day);
        if (!OidIsValid(partition))
            ereport(ERROR, errcode(ERRCODE_INVALID_OBJECT_DEFINITION),
                    errmsg("could not make a partition of \"%s\" for %s", RelationGetRelationName(table_),
                           DatumGetCString(DirectFunctionCall1(date_out, DateADTGetDatum(day)))),
                    errdetail("Another partition holds part of that month."));
    }
    LockRelationOid(partition, RowExclusiveLock);
    check_missing_day_locks(table_, partition);
    return partition;
}

} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_partition_day, jsonlake::collection::partition_day)
