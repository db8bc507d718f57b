// jsonlake.load: checks the arguments, and runs the pipeline and the writer.
#include "load/load.hpp"

#include "collection/bulk_writer.hpp"
#include "collection/settings.hpp"
#include "load/credentials.hpp"
#include "load/writer.hpp"
#include "pg/catalog.hpp"
#include "pg/result_row.hpp"
#include "pg/simple_path.hpp"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_collation.h"
#include "commands/sequence.h"
#include "storage/ipc.h"
#include "tcop/utility.h"
#include "utils/date.h"
#include "utils/datetime.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"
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
    unpack_argument,
    date_mask_argument,
    credential_argument
};

int load_threads;

size_t thread_count() {
    constexpr unsigned max_default_threads = 8;
    return load_threads > 0 ? load_threads : std::clamp(std::thread::hardware_concurrency(), 1U, max_default_threads);
}

const char *to_char(Timestamp time, Datum pattern) {
    const Datum formatted =
        DirectFunctionCall2Coll(timestamp_to_char, C_COLLATION_OID, TimestampGetDatum(time), pattern);
    return TextDatumGetCString(formatted);
}

const char *expand_location(FunctionCallInfo fcinfo) {
    const Datum location = PG_GETARG_DATUM(location_argument);
    constexpr const char *variable = "${date}";
    if (pg::varlena_bytes(location).find(variable) == std::string_view::npos)
        return TextDatumGetCString(location);
    if (PG_ARGISNULL(source_date_argument) || PG_ARGISNULL(date_mask_argument) ||
        pg::varlena_bytes(PG_GETARG_DATUM(date_mask_argument)).empty())
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("a location with %s needs source_date and date_mask", variable));
    const char *date =
        to_char(PG_GETARG_DATEADT(source_date_argument) * USECS_PER_DAY, PG_GETARG_DATUM(date_mask_argument));
    return TextDatumGetCString(DirectFunctionCall3Coll(replace_text, C_COLLATION_OID, location,
                                                       CStringGetTextDatum(variable), CStringGetTextDatum(date)));
}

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

// Plain data, so that the objects with destructors can be made without calling PostgreSQL.
struct Request {
    const char *location;
    const char *credential;
    const collection::Calendar *calendar;
    json::Day day;
    const char *envelope_time; // null for no envelope
    const JsonPath *unpack;
};

Request read_request(FunctionCallInfo fcinfo, const collection::Settings &settings) {
    const json::Day day =
        PG_ARGISNULL(source_date_argument) ? settings.calendar->today() : PG_GETARG_DATEADT(source_date_argument);
    json::require_valid_day(day);
    return {.location = expand_location(fcinfo),
            .credential =
                PG_ARGISNULL(credential_argument) ? nullptr : TextDatumGetCString(PG_GETARG_DATUM(credential_argument)),
            .calendar = settings.calendar,
            .day = day,
            .envelope_time = PG_GETARG_BOOL(envelope_argument) ? local_time(settings) : nullptr,
            .unpack = PG_ARGISNULL(unpack_argument) ? nullptr : PG_GETARG_JSONPATH_P(unpack_argument)};
}

Pipeline *make_pipeline(const Request &request) {
    DocumentRules rules{request.calendar, request.day};
    if (request.envelope_time != nullptr)
        rules.envelope = {json::format_day(request.day), request.envelope_time};
    if (request.unpack != nullptr)
        rules.unpack = pg::require_simple_path(request.unpack, "unpack");

    const auto location = objectstore::Location::parse(request.location);
    return pg::make_owned<Pipeline>(
        CurrentMemoryContext, PipelineOptions{location, authorize_read(location, request.credential), std::move(rules),
                                              thread_count(), static_cast<size_t>(collection::load_memory_kb) * 1024});
}

void stop_pipeline(int /*code*/, Datum pipeline) {
    reinterpret_cast<Pipeline *>(DatumGetPointer(pipeline))->stop();
}

// The threads must be gone before an error goes on, and before the process exits.
uint64 run(Relation collection, Pipeline *pipeline) {
    volatile uint64 documents = 0;
    PG_ENSURE_ERROR_CLEANUP(stop_pipeline, PointerGetDatum(pipeline));
    {
        documents = pg::entry([&] {
            pipeline->start();
            return write_all(collection, *pipeline);
        });
    }
    PG_END_ENSURE_ERROR_CLEANUP(stop_pipeline, PointerGetDatum(pipeline));
    pipeline->stop();
    return documents;
}

int64 next_load_id() {
    return nextval_internal(get_relname_relid("load_id_seq", get_namespace_oid("jsonlake", false)), false);
}

Datum load(FunctionCallInfo fcinfo) {
    const TimestampTz start = GetCurrentTimestamp();
    if (PG_ARGISNULL(collection_argument) || PG_ARGISNULL(location_argument) || PG_ARGISNULL(envelope_argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("collection, location and envelope must not be null"));
    PreventCommandIfReadOnly("jsonlake.load()");
    pg::require_privilege(PG_GETARG_OID(collection_argument), ACL_INSERT);

    Relation collection = collection::open_collection(PG_GETARG_OID(collection_argument), RowExclusiveLock);
    Pipeline *pipeline = make_pipeline(read_request(fcinfo, *collection::settings_of(collection)));
    const int64 id = next_load_id();
    const uint64 documents = run(collection, pipeline);
    table_close(collection, NoLock);

    const Datum elapsed =
        DirectFunctionCall2(timestamp_mi, TimestampGetDatum(GetCurrentTimestamp()), TimestampGetDatum(start));
    return pg::result_row(fcinfo,
                          {Int64GetDatum(id), UInt64GetDatum(pipeline->files()), Int64GetDatum(0),
                           UInt64GetDatum(documents), Int64GetDatum(0), UInt64GetDatum(pipeline->bytes()), elapsed});
}

} // namespace

void initialize() {
    DefineCustomIntVariable("jsonlake.load_threads", "Sets how many threads parse the documents of a load.",
                            "Zero means one for each processor, up to 8.", &load_threads, 0, 0, 64, PGC_USERSET, 0,
                            nullptr, nullptr, nullptr);
}

} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_load, jsonlake::load::load)
