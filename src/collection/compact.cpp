// jsonlake.compact: rewrites the partitions that need it, each under a lock of its own.
#include "collection/access_method.hpp"
#include "collection/census.hpp"
#include "collection/partitions.hpp"
#include "collection/segment_store.hpp"
#include "collection/settings.hpp"
#include "pg/catalog.hpp"
#include "pg/guard.hpp"
#include "pg/list.hpp"
#include "pg/worker.hpp"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_inherits.h"
#include "commands/cluster.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/date.h"
}

namespace jsonlake::collection {
namespace {

bool needs_compaction(Oid oid) {
    Relation partition = try_table_open(oid, AccessShareLock);
    if (partition == nullptr)
        return false;
    bool needed = false;
    if (uses_access_method(partition)) {
        const Census census = take_census(partition);
        needed = !census.all_compacted || census.deleted_documents > 0 ||
                 count_toast_values(partition) > census.segments + census.toasted_values;
    }
    table_close(partition, AccessShareLock);
    return needed;
}

void rewrite(Oid oid) {
    Relation partition = try_table_open(oid, AccessExclusiveLock);
    if (partition == nullptr)
        return;
    ClusterParams parameters{};
#if PG_VERSION_NUM >= 180000
    cluster_rel(partition, InvalidOid, &parameters);
#else
    table_close(partition, NoLock);
    cluster_rel(oid, InvalidOid, &parameters);
#endif
    CommandCounterIncrement();
}

void rewrite_in_worker(std::string_view argument) {
    rewrite(json::load<Oid>(argument.data()));
}

Datum compact(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    const Oid oid = PG_GETARG_OID(0);
    PreventCommandIfReadOnly("jsonlake.compact()");
    pg::require_owner(oid);

    Relation collection = open_collection(oid, AccessShareLock);
    List *partitions = PG_ARGISNULL(1) ? find_inheritance_children(oid, NoLock)
                                       : list_make1_oid(find_partition(collection, PG_GETARG_DATEADT(1)));
    table_close(collection, NoLock);

    int32 rewritten = 0;
    for (const Oid partition : pg::each<Oid>(partitions)) {
        if (!OidIsValid(partition) || !needs_compaction(partition))
            continue;
        const bool is_ours =
            pg::held_lock_modes(partition) != 0 || get_rel_persistence(partition) == RELPERSISTENCE_TEMP;
        // A worker's lock ends with the day, where ours would last until the caller commits.
        if (is_ours ||
            !pg::run_in_worker(rewrite_in_worker, {reinterpret_cast<const char *>(&partition), sizeof partition}))
            rewrite(partition);
        ++rewritten;
    }
    PG_RETURN_INT32(rewritten);
}

} // namespace
} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_compact, jsonlake::collection::compact)
