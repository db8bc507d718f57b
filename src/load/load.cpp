// jsonlake.load: checks the arguments, runs the pipeline and the writer, and records the outcome.
#include "load/load.hpp"

#include "collection/bulk_writer.hpp"
#include "collection/settings.hpp"
#include "load/cleanup.hpp"
#include "load/ledger.hpp"
#include "load/writer.hpp"
#include "pg/catalog.hpp"
#include "pg/result_row.hpp"
#include "pg/threads.hpp"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "storage/ipc.h"
#include "storage/lmgr.h"
#include "tcop/utility.h"
#include "utils/array.h"
#include "utils/backend_progress.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
#include "utils/resowner.h"
#include "utils/rls.h"
#include "utils/timestamp.h"
}

namespace jsonlake::load {
namespace {

// The positions of jsonlake.load's arguments.
enum Argument : uint8_t {
    collection_argument,
    location_argument,
    source_date_argument,
    envelope_argument,
    reject_limit_argument,
    source_options_argument,
    on_duplicate_argument = source_options_argument + sizeof(SourceOptions) / sizeof(NullableDatum),
    replace_argument,
    force_argument,
    dry_run_argument
};

int load_threads;

// Plain data, so that the objects with destructors can be made without calling PostgreSQL.
struct Request {
    Relation collection;
    const Source *source;
    const collection::Calendar *calendar;
    json::Day day;
    const char *envelope_time; // null for no envelope
    uint64 reject_limit;
    OnDuplicate on_duplicate;
    Reloading reloading;
};

// Without a zone, like the days, it is the collection's local time.
const char *local_time(const collection::Settings &settings) {
    pg_tm time{};
    fsec_t microseconds = 0;
    int offset = 0;
    timestamp2tm(GetCurrentStatementStartTimestamp(), &offset, &time, &microseconds, nullptr,
                 pg_tzset(settings.time_zone != nullptr ? settings.time_zone : "UTC"));
    return psprintf("%04d-%02d-%02dT%02d:%02d:%02d.%03d", time.tm_year, time.tm_mon, time.tm_mday, time.tm_hour,
                    time.tm_min, time.tm_sec, microseconds / 1000);
}

OnDuplicate read_on_duplicate(const char *text, Relation collection) {
    if (pg_strcasecmp(text, "error") == 0)
        return OnDuplicate::Error;
    const bool skips = pg_strcasecmp(text, "skip") == 0;
    if (!skips && pg_strcasecmp(text, "replace") != 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("on_duplicate must be 'error', 'skip' or 'replace'"));
    if (RelationGetIndexList(collection) == NIL)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("on_duplicate needs a collection with a primary key"));
    return skips ? OnDuplicate::Skip : OnDuplicate::Replace;
}

void require_replaceable(Relation collection, bool has_day) {
    pg::require_privilege(RelationGetRelid(collection), ACL_DELETE);
    if (!has_day)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("replace needs source_date, to name the day that it replaces"));
    if (check_enable_rls(RelationGetRelid(collection), InvalidOid, false) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("cannot replace a day of \"%s\" under row-level security", RelationGetRelationName(collection)),
                errdetail("Its policies may hide some of the day's documents from you."));
}

Request read_request(FunctionCallInfo fcinfo) {
    for (const Argument argument : {collection_argument, location_argument, envelope_argument, reject_limit_argument,
                                    on_duplicate_argument, replace_argument, force_argument, dry_run_argument})
        if (PG_ARGISNULL(argument))
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("collection, location, envelope, reject_limit, on_duplicate, replace, force and dry_run "
                           "must not be null"));
    if (PG_GETARG_INT64(reject_limit_argument) < 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("reject_limit must not be negative"));
    PreventCommandIfReadOnly("jsonlake.load()");
    pg::require_privilege(PG_GETARG_OID(collection_argument), ACL_INSERT);
    const Source &source = read_source(fcinfo->args[location_argument], fcinfo->args[source_date_argument],
                                       SourceOptions::from(&fcinfo->args[source_options_argument]));

    Relation collection = collection::open_collection(PG_GETARG_OID(collection_argument), RowExclusiveLock);
    const collection::Settings &settings = *collection::settings_of(collection);
    const bool has_source_date = !PG_ARGISNULL(source_date_argument);
    const json::Day day = has_source_date ? PG_GETARG_DATEADT(source_date_argument) : settings.calendar->today();
    json::require_valid_day(day);
    const bool replaces = PG_GETARG_BOOL(replace_argument);
    if (replaces)
        require_replaceable(collection, has_source_date || !settings.calendar->has_date_path());
    return {.collection = collection,
            .source = &source,
            .calendar = settings.calendar,
            .day = day,
            .envelope_time = PG_GETARG_BOOL(envelope_argument) ? local_time(settings) : nullptr,
            .reject_limit = static_cast<uint64>(PG_GETARG_INT64(reject_limit_argument)),
            .on_duplicate = read_on_duplicate(TextDatumGetCString(PG_GETARG_DATUM(on_duplicate_argument)), collection),
            .reloading = {.replaced_day = replaces ? std::optional(day) : std::nullopt,
                          .force = PG_GETARG_BOOL(force_argument),
                          .dry_run = PG_GETARG_BOOL(dry_run_argument)}};
}

Pipeline *make_pipeline(const Request &request) {
    PipelineOptions options{.rules = {request.calendar, request.day},
                            .reject_limit = request.reject_limit,
                            .keeps_order = request.on_duplicate != OnDuplicate::Error,
                            .threads = load_threads > 0 ? static_cast<size_t>(load_threads) : pg::processor_threads(),
                            .memory_bytes = static_cast<size_t>(collection::load_memory_kb) * 1024};
    if (request.envelope_time != nullptr)
        options.rules.envelope = {json::format_day(request.day), request.envelope_time};
    return pg::make_owned<Pipeline>(CurrentMemoryContext, *request.source, std::move(options));
}

void call_after_load(const LoadIdentity &load, const std::set<json::Day> &days) {
    ArrayBuildState *array = initArrayResult(DATEOID, CurrentMemoryContext, false);
    for (const json::Day day : days)
        accumArrayResult(array, DateADTGetDatum(day), false, DATEOID, CurrentMemoryContext);
    execute_as_extension("SELECT jsonlake.after_load($1, $2, $3)",
                         {{REGCLASSOID, ObjectIdGetDatum(load.collection)},
                          {INT8OID, Int64GetDatum(load.id)},
                          {DATEARRAYOID, makeArrayResult(array, CurrentMemoryContext)}});
}

Totals load_files(const Request &request, const LoadIdentity &load, Pipeline &pipeline) {
    const Reloading &reloading = request.reloading;
    std::vector<File> &files = pipeline.feed().list();
    const size_t listed = files.size();
    // With missing_ok, no files are no reason to empty a day.
    const bool clears_day = reloading.replaced_day && listed > 0 && !reloading.dry_run;
    // Two replacements would each miss the other's documents. Those who make partitions take turns with number 0.
    if (clears_day)
        LockDatabaseObject(RelationRelationId, load.collection, 1 + static_cast<uint32>(request.day) % UINT16_MAX,
                           ExclusiveLock);
    const size_t skipped = claim_files(load, files, reloading);

    MemoryContext scratch = AllocSetContextCreate(CurrentMemoryContext, "jsonlake intake", ALLOCSET_DEFAULT_SIZES);
    Intake &intake = *pg::make_owned<Intake>(CurrentMemoryContext, load, pipeline, files, scratch);
    pipeline.start();
    if (clears_day) {
        clear_day(load, request.collection, request.day, files, reloading.force);
        intake.days().insert(request.day);
    }
    while (reloading.dry_run && intake.next() != nullptr) {
    }
    const uint64 documents =
        reloading.dry_run ? pipeline.documents() : write_all(request.collection, intake, request.on_duplicate);
    pipeline.stop();

    const Totals totals{listed - skipped, skipped, documents, pipeline.rejected(),
                        pipeline.feed().bytes().decompressed};
    if (!reloading.dry_run)
        record_files(load, files);
    record_success(load, totals, reloading.dry_run);
    if (!reloading.dry_run)
        call_after_load(load, intake.days());
    pgstat_progress_end_command();
    return totals;
}

void stop_pipeline(int /*code*/, Datum pipeline) {
    reinterpret_cast<Pipeline *>(DatumGetPointer(pipeline))->stop();
}

// The threads must be gone before an error goes on, and before the process exits.
void run_pipeline(const Request &request, const LoadIdentity &load, Totals &totals) {
    Pipeline *pipeline = make_pipeline(request);
    PG_ENSURE_ERROR_CLEANUP(stop_pipeline, PointerGetDatum(pipeline));
    {
        totals = pg::entry([&] { return load_files(request, load, *pipeline); });
    }
    PG_END_ENSURE_ERROR_CLEANUP(stop_pipeline, PointerGetDatum(pipeline));
}

// Nothing can be written after an error until it is rolled back, so the load has a subtransaction.
Totals run_recording_failure(const Request &request, const LoadIdentity &load) {
    MemoryContext context = CurrentMemoryContext;
    ResourceOwner owner = CurrentResourceOwner;
    Totals totals{};
    ErrorData *error = nullptr;
    BeginInternalSubTransaction(nullptr);
    MemoryContextSwitchTo(context);
    try {
        pg::call([&] { pg::entry([&] { run_pipeline(request, load, totals); }); });
    } catch (const pg::ServerError &caught) {
        error = caught.data;
    }
    error != nullptr ? RollbackAndReleaseCurrentSubTransaction() : ReleaseCurrentSubTransaction();
    MemoryContextSwitchTo(context);
    CurrentResourceOwner = owner;
    if (error != nullptr) {
        record_failure(load, *error);
        ReThrowError(error);
    }
    return totals;
}

Datum load(FunctionCallInfo fcinfo) {
    const TimestampTz started = GetCurrentTimestamp();
    const Request request = read_request(fcinfo);
    const auto &location =
        *pg::make_owned<std::string>(CurrentMemoryContext, request.source->target.location.display());
    const LoadIdentity identity =
        record_start(RelationGetRelid(request.collection), location.c_str(),
                     PG_ARGISNULL(source_date_argument) ? std::nullopt : std::optional(request.day), started);
    const Totals totals = run_recording_failure(request, identity);
    table_close(request.collection, NoLock);

    const Datum elapsed =
        DirectFunctionCall2(timestamp_mi, TimestampGetDatum(GetCurrentTimestamp()), TimestampGetDatum(started));
    return pg::result_row(fcinfo, {Int64GetDatum(identity.id), UInt64GetDatum(totals.files),
                                   UInt64GetDatum(totals.skipped_files), UInt64GetDatum(totals.documents),
                                   UInt64GetDatum(totals.rejected), UInt64GetDatum(totals.bytes), elapsed});
}

} // namespace

void initialize() {
    DefineCustomIntVariable("jsonlake.load_threads", "Sets how many threads parse the documents of a load.",
                            "Zero means one for each processor, up to 8.", &load_threads, 0, 0, 64, PGC_USERSET, 0,
                            nullptr, nullptr, nullptr);
    DefineCustomIntVariable("jsonlake.load_notice_interval", "Sets the time between a load's notices of its progress.",
                            "Zero turns them off.", &load_notice_interval_ms, 5000, 0, INT_MAX, PGC_USERSET,
                            GUC_UNIT_MS, nullptr, nullptr, nullptr);
    DefineCustomIntVariable("jsonlake.max_compression_ratio",
                            "Sets how many times its own size a file may decompress to.",
                            "It applies beyond 100 MB. Zero means no limit.", &max_compression_ratio, 500, 0, INT_MAX,
                            PGC_USERSET, 0, nullptr, nullptr, nullptr);
    install_cleanup();
}

} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_load, jsonlake::load::load)
