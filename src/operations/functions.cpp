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

void require_can_become(Oid role) {
    if (!can_become(role))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied to act as role \"%s\"", GetUserNameFromId(role, false)));
}

// For functions that have checked their caller, which a SECURITY DEFINER function could not tell.
uint64 execute_as_superuser(const char *sql, std::initializer_list<pg::Argument> arguments) {
    uint64 rows = 0;
    pg::run_as(BOOTSTRAP_SUPERUSERID, [&] { rows = pg::execute(sql, arguments); });
    return rows;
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
    if (GetUserNameFromId(role, true) == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT), errmsg("role with OID %u no longer exists", role));
    require_can_become(role);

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

Datum check_alerts(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();
    pg::require_owner(PG_GETARG_OID(0));
    const DateADT as_of = PG_ARGISNULL(1) ? DATEVAL_NOEND : PG_GETARG_DATEADT(1);
    const uint64 events = execute_as_superuser("SELECT FROM jsonlake.check_due_days($1, NULLIF($2, 'infinity'))",
                                               {{REGCLASSOID, PG_GETARG_DATUM(0)}, {DATEOID, DateADTGetDatum(as_of)}});
    PG_RETURN_INT64(static_cast<int64>(events));
}

Datum delete_job(FunctionCallInfo fcinfo) {
    require_can_become(PG_GETARG_OID(1));
    execute_as_superuser("DELETE FROM jsonlake.job_definitions WHERE (name, owner) = ($1, $2)",
                         {{TEXTOID, PG_GETARG_DATUM(0)}, {OIDOID, PG_GETARG_DATUM(1)}});
    PG_RETURN_VOID();
}

Datum delete_alert(FunctionCallInfo fcinfo) {
    if (!can_become(PG_GETARG_OID(1)))
        pg::require_owner(PG_GETARG_OID(2));
    execute_as_superuser("DELETE FROM jsonlake.alert_rules WHERE (name, owner, collection) = ($1, $2, $3)",
                         {{TEXTOID, PG_GETARG_DATUM(0)}, {OIDOID, PG_GETARG_DATUM(1)}, {OIDOID, PG_GETARG_DATUM(2)}});
    PG_RETURN_VOID();
}

Datum delete_retention(FunctionCallInfo fcinfo) {
    pg::require_owner(PG_GETARG_OID(0));
    execute_as_superuser("DELETE FROM jsonlake.retention_policies WHERE collection = $1",
                         {{OIDOID, PG_GETARG_DATUM(0)}});
    PG_RETURN_VOID();
}

Datum delete_logs(FunctionCallInfo fcinfo) {
    pg::require_owner(PG_GETARG_OID(0));
    // The longest baseline is 366 days.
    for (const char *sql : {"DELETE FROM jsonlake.alert_events WHERE collection = $1 AND fired < $2",
                            "DELETE FROM jsonlake.maintenance_log WHERE collection = $1 AND finished < $2",
                            "DELETE FROM jsonlake.day_profiles WHERE collection = $1 AND day < $2 - 366"})
        execute_as_superuser(sql, {{OIDOID, PG_GETARG_DATUM(0)}, {DATEOID, PG_GETARG_DATUM(1)}});
    PG_RETURN_VOID();
}

Datum make_partition(FunctionCallInfo fcinfo) {
    PreventCommandIfReadOnly("jsonlake.make_partition()");
    pg::require_owner(PG_GETARG_OID(0));
    Relation table = collection::open_collection(PG_GETARG_OID(0), RowExclusiveLock);
    collection::PartitionMaker maker(table, collection::settings_of(table)->monthly);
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
JSONLAKE_SQL_FUNCTION(jsonlake_delete_job, jsonlake::operations::delete_job)
JSONLAKE_SQL_FUNCTION(jsonlake_delete_alert, jsonlake::operations::delete_alert)
JSONLAKE_SQL_FUNCTION(jsonlake_delete_retention, jsonlake::operations::delete_retention)
JSONLAKE_SQL_FUNCTION(jsonlake_delete_logs, jsonlake::operations::delete_logs)
JSONLAKE_SQL_FUNCTION(jsonlake_make_partition, jsonlake::operations::make_partition)
JSONLAKE_SQL_FUNCTION(jsonlake_partition_last_day, jsonlake::operations::partition_last_day)
