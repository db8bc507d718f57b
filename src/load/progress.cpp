#include "load/progress.hpp"

#include "pg/result_row.hpp"

extern "C" {
#include "commands/progress.h"
#include "pgstat.h"
#include "utils/fmgrprotos.h"
#include "utils/timestamp.h"
}

namespace jsonlake::load {

int load_notice_interval_ms;

namespace {

// COPY leaves the last parameters unused.
enum Parameter : uint8_t { id_parameter = PGSTAT_NUM_PROGRESS_PARAM - 4, role_parameter, done_files, total_files };

const char *pretty_size(uint64 bytes) {
    return TextDatumGetCString(DirectFunctionCall1(pg_size_pretty, UInt64GetDatum(bytes)));
}

const PgBackendStatus *backend_status(int pid) {
    for (int index = 1; index <= pgstat_fetch_stat_numbackends(); ++index) {
#if PG_VERSION_NUM >= 160000
        const LocalPgBackendStatus *backend = pgstat_get_local_beentry_by_index(index);
#else
        const LocalPgBackendStatus *backend = pgstat_fetch_stat_local_beentry(index);
#endif
        if (backend != nullptr && backend->backendStatus.st_procpid == pid)
            return &backend->backendStatus;
    }
    return nullptr;
}

// PostgreSQL shows them only to the role that loads.
Datum load_counters(FunctionCallInfo fcinfo) {
    const PgBackendStatus *backend = backend_status(PG_GETARG_INT32(0));
    if (backend == nullptr || backend->st_databaseid != MyDatabaseId ||
        backend->st_progress_command != PROGRESS_COMMAND_COPY)
        PG_RETURN_NULL();
    const auto parameter = [&](int index) { return Int64GetDatum(backend->st_progress_param[index]); };
    const char *role = GetUserNameFromId(backend->st_progress_param[role_parameter], true);
    if (role == nullptr || !may_see_load(backend->st_progress_command_target, role))
        PG_RETURN_NULL();
    return pg::result_row(fcinfo,
                          {parameter(id_parameter), parameter(done_files), parameter(total_files),
                           parameter(PROGRESS_COPY_BYTES_PROCESSED), parameter(PROGRESS_COPY_BYTES_TOTAL),
                           parameter(PROGRESS_COPY_TUPLES_PROCESSED), parameter(PROGRESS_COPY_TUPLES_EXCLUDED)});
}

} // namespace

Progress::Progress(const LoadIdentity &load, Pipeline &pipeline, const std::vector<File> &files)
    : load_(load), pipeline_(pipeline), role_(GetUserId()), files_(files.size()), last_notice_(GetCurrentTimestamp()) {
    for (const File &file : files)
        bytes_ += file.object.size.value_or(0);
}

void Progress::report() {
    const Feed &feed = pipeline_.feed();
    const uint64 done_bytes = feed.bytes().stored;
    const uint64 documents = pipeline_.documents();

    // Making a partition builds an index, which reports its own progress.
    if (MyBEEntry->st_progress_command != PROGRESS_COMMAND_COPY ||
        MyBEEntry->st_progress_command_target != load_.collection)
        pgstat_progress_start_command(PROGRESS_COMMAND_COPY, load_.collection);
    constexpr auto parameters =
        std::to_array<int>({PROGRESS_COPY_COMMAND, PROGRESS_COPY_TYPE, id_parameter, role_parameter, done_files,
                            total_files, PROGRESS_COPY_BYTES_PROCESSED, PROGRESS_COPY_BYTES_TOTAL,
                            PROGRESS_COPY_TUPLES_PROCESSED, PROGRESS_COPY_TUPLES_EXCLUDED});
    const auto values = std::to_array<uint64>({PROGRESS_COPY_COMMAND_FROM, PROGRESS_COPY_TYPE_FILE,
                                               static_cast<uint64>(load_.id), role_, feed.finished_files(), files_,
                                               done_bytes, bytes_, documents, pipeline_.rejected()});
    static_assert(parameters.size() == std::tuple_size_v<decltype(values)>);
    pgstat_progress_update_multi_param(parameters.size(), parameters.data(),
                                       reinterpret_cast<const int64 *>(values.data()));

    const TimestampTz now = GetCurrentTimestamp();
    if (load_notice_interval_ms == 0 || !TimestampDifferenceExceeds(last_notice_, now, load_notice_interval_ms))
        return;
    last_notice_ = now;
    const char *of_total = done_bytes <= bytes_ ? psprintf(" of %s", pretty_size(bytes_)) : "";
    ereport(NOTICE,
            errmsg("load " INT64_FORMAT " has read %zu of %zu files, %s%s, " UINT64_FORMAT " documents", load_.id,
                   feed.finished_files(), files_, pretty_size(done_bytes), of_total, documents),
            errhidestmt(true), errhidecontext(true));
}

} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_load_counters, jsonlake::load::load_counters)
