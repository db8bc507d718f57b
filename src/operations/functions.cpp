// The few things that jobs, retention, alerts and maintenance need, and that PL/pgSQL cannot do.
#include "collection/partitions.hpp"
#include "collection/settings.hpp"
#include "operations/watchdog.hpp"
#include "pg/catalog.hpp"
#include "pg/guard.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/table.h"
#include "catalog/pg_authid.h"
#include "tcop/utility.h"
#include "utils/date.h"
#include "utils/timestamp.h"
}

namespace jsonlake::operations {
namespace {

bool can_become(Oid role) {
#if PG_VERSION_NUM >= 160000
    return member_can_set_role(GetUserId(), role);
#else
    return is_member_of_role(GetUserId(), role);
#endif
}

Datum text_or_null(FunctionCallInfo fcinfo, const text *value) {
    fcinfo->isnull = value == nullptr;
    return PointerGetDatum(value);
}

Datum may_act_as(FunctionCallInfo fcinfo) {
    PG_RETURN_BOOL(can_become(PG_GETARG_OID(0)));
}

Datum run_as(FunctionCallInfo fcinfo) {
    const Oid role = PG_GETARG_OID(0);
    const char *name = GetUserNameFromId(role, true);
    if (name == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("role with OID %u no longer exists", role));
    if (!can_become(role))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to act as role \"%s\"", name));

    const text *result = nullptr;
    pg::run_as(role, [&] {
        result = execute_watched(TextDatumGetCString(PG_GETARG_DATUM(1)), {.deadline = PG_GETARG_TIMESTAMPTZ(2)});
    });
    return text_or_null(fcinfo, result);
}

Datum run_until_awaited(FunctionCallInfo fcinfo) {
    return text_or_null(fcinfo,
                        execute_watched(TextDatumGetCString(PG_GETARG_DATUM(0)), {.awaited = PG_GETARG_OID(1)}));
}

// A SECURITY DEFINER function could not tell who has called it.
Datum check_alerts(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    pg::require_owner(PG_GETARG_OID(0));
    const DateADT as_of = PG_ARGISNULL(1) ? DATEVAL_NOEND : PG_GETARG_DATEADT(1);
    uint64 events = 0;
    pg::run_as(BOOTSTRAP_SUPERUSERID, [&] {
        events = pg::execute("SELECT FROM jsonlake.check_due_days($1, NULLIF($2, 'infinity'))",
                             {{REGCLASSOID, PG_GETARG_DATUM(0)}, {DATEOID, DateADTGetDatum(as_of)}});
    });
    PG_RETURN_INT64(static_cast<int64>(events));
}

Datum make_partition(FunctionCallInfo fcinfo) {
    PreventCommandIfReadOnly("jsonlake.make_partition()");
    pg::require_owner(PG_GETARG_OID(0));
    Relation table = collection::open_collection(PG_GETARG_OID(0), RowExclusiveLock);
    collection::PartitionMaker maker(table, collection::settings_of(table)->monthly, "json_collection");
    const Oid partition = maker.ensure(PG_GETARG_DATEADT(1));
    table_close(table, NoLock);
    PG_RETURN_OID(partition);
}

Datum partition_last_day(FunctionCallInfo fcinfo) {
    const std::optional<collection::DayRange> range = collection::partition_range(PG_GETARG_OID(0));
    if (!range)
        PG_RETURN_NULL();
    PG_RETURN_DATEADT(range->end - 1);
}

} // namespace
} // namespace jsonlake::operations

JSONLAKE_SQL_FUNCTION(jsonlake_may_act_as, jsonlake::operations::may_act_as)
JSONLAKE_SQL_FUNCTION(jsonlake_run_as, jsonlake::operations::run_as)
JSONLAKE_SQL_FUNCTION(jsonlake_run_until_awaited, jsonlake::operations::run_until_awaited)
JSONLAKE_SQL_FUNCTION(jsonlake_check_alerts, jsonlake::operations::check_alerts)
JSONLAKE_SQL_FUNCTION(jsonlake_make_partition, jsonlake::operations::make_partition)
JSONLAKE_SQL_FUNCTION(jsonlake_partition_last_day, jsonlake::operations::partition_last_day)
