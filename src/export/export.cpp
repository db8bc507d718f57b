// jsonlake.export: checks the arguments, and queries the documents as the caller, so that row security applies.
#include "collection/settings.hpp"
#include "error.hpp"
#include "export/exporter.hpp"
#include "objectstore/text.hpp"
#include "pg/catalog.hpp"

#include <array>

#include <fmt/format.h>

extern "C" {
#include "access/table.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "utils/date.h"
}

namespace jsonlake::exporting {
namespace {

// The positions of jsonlake.export's arguments.
enum Argument : uint8_t {
    collection_argument,
    location_argument,
    first_day_argument,
    last_day_argument,
    compression_argument,
    credential_argument,
    on_existing_argument,
    name_argument
};

// In the order of their enumerations.
constexpr std::array compressions{"none", "gzip", "zstd"};
constexpr std::array extensions{".json", ".json.gz", ".json.zst"};
constexpr std::array on_existing_choices{"error", "append", "replace"};

// Empty for null.
std::string_view text_argument(FunctionCallInfo fcinfo, Argument argument) {
    return PG_ARGISNULL(argument) ? "" : pg::call([&] { return pg::varlena_bytes(PG_GETARG_DATUM(argument)); });
}

size_t choice_of(std::string_view argument, std::string_view value, std::span<const char *const> choices) {
    const auto choice = std::ranges::find(choices, value);
    if (choice == choices.end())
        throw Error(sqlstate::invalid_parameter_value, fmt::format("invalid value for {}: \"{}\"", argument, value), {},
                    fmt::format("Valid values are: {}.", fmt::join(choices, ", ")));
    return choice - choices.begin();
}

// Its queries are read-only, so all of them see the snapshot of the calling statement.
class Source {
public:
    explicit Source(Oid collection) {
        pg::require_privilege(collection, ACL_SELECT);
        Relation relation = collection::open_collection(collection, AccessShareLock);
        const collection::Settings *settings = collection::settings_of(relation);
        table_ = pg::qualified_name(collection);
        day_column_ = pg::quoted_column_name(collection, settings->day_column);
        document_column_ = pg::quoted_column_name(collection, settings->document_column);
        table_close(relation, NoLock);
    }

    std::span<const json::Day> days(DateADT first, DateADT last) const {
        MemoryContext caller_context = CurrentMemoryContext;
        SPI_connect();
        run(psprintf("SELECT DISTINCT %s FROM %s WHERE %s ORDER BY 1", day_column_, table_, between()), first, last);
        auto *days = static_cast<json::Day *>(MemoryContextAlloc(caller_context, SPI_processed * sizeof(json::Day)));
        const std::span result(days, SPI_processed);
        bool is_null = false;
        for (size_t row = 0; row < result.size(); ++row)
            days[row] = DatumGetDateADT(SPI_getbinval(SPI_tuptable->vals[row], SPI_tuptable->tupdesc, 1, &is_null));
        SPI_finish();
        return result;
    }

    void send(json::Day day, Exporter &exporter) const {
        SPI_connect();
        Receiver receiver{{.receiveSlot = receive,
                           .rStartup = [](DestReceiver *, int, TupleDesc) {},
                           .rShutdown = [](DestReceiver *) {},
                           .mydest = DestTuplestore},
                          &exporter,
                          day,
                          AllocSetContextCreate(CurrentMemoryContext, "jsonlake export", ALLOCSET_DEFAULT_SIZES)};
        run(psprintf("SELECT %s FROM %s WHERE %s", document_column_, table_, between()), day, day, &receiver.base);
        SPI_finish();
    }

private:
    struct Receiver {
        DestReceiver base;
        Exporter *exporter;
        json::Day day;
        MemoryContext row_context;
    };

    static bool receive(TupleTableSlot *slot, DestReceiver *base) {
        const auto *receiver = reinterpret_cast<Receiver *>(base);
        bool is_null = false;
        const Datum document = slot_getattr(slot, 1, &is_null);
        if (is_null)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("cannot export a null document"));
        MemoryContext caller_context = MemoryContextSwitchTo(receiver->row_context);
        pg::entry([&] { receiver->exporter->add(receiver->day, pg::varlena_bytes(document)); });
        MemoryContextSwitchTo(caller_context);
        MemoryContextReset(receiver->row_context);
        return true;
    }

    const char *between() const {
        return psprintf("%s OPERATOR(pg_catalog.>=) $1 AND %s OPERATOR(pg_catalog.<=) $2", day_column_, day_column_);
    }

    static void run(const char *query, DateADT first, DateADT last, DestReceiver *receiver = nullptr) {
        ParamListInfo parameters = makeParamList(2);
        ParamExternData *values = parameters->params;
        values[0] = {DateADTGetDatum(first), false, PARAM_FLAG_CONST, DATEOID};
        values[1] = {DateADTGetDatum(last), false, PARAM_FLAG_CONST, DATEOID};
        const SPIExecuteOptions options{.params = parameters, .read_only = true, .dest = receiver};
        if (const int result = SPI_execute_extended(query, &options); result < 0)
            elog(ERROR, "could not execute \"%s\": %s", query, SPI_result_code_string(result));
    }

    const char *table_;
    const char *day_column_;
    const char *document_column_;
};

void return_files(FunctionCallInfo fcinfo, const std::vector<ExportedFile> &files) {
    const auto *rows = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
    for (const ExportedFile &file : files) {
        std::array values{DateADTGetDatum(file.day), pg::varlena_datum(file.name), UInt64GetDatum(file.documents),
                          UInt64GetDatum(file.bytes)};
        std::array<bool, values.size()> nulls{};
        tuplestore_putvalues(rows->setResult, rows->setDesc, values.data(), nulls.data());
    }
}

void write_archive(FunctionCallInfo fcinfo, const Source &source, const ArchiveOptions &options,
                   objectstore::Compression compression) {
    constexpr std::chrono::seconds cleaning_patience{30};
    const pg::Scoped<Archive> archive(options);
    try {
        const pg::Scoped<Exporter> exporter(*archive, compression);
        for (const json::Day day : options.days)
            pg::call([&] { source.send(day, *exporter); });
        exporter->finish();
        const std::vector<ExportedFile> &files = archive->commit();
        pg::call([&] { return_files(fcinfo, files); });
    } catch (const pg::ServerError &error) {
        // A cancel gets only the moment that the archive's destructor takes.
        if (error.data->sqlerrcode != ERRCODE_QUERY_CANCELED)
            archive->discard(cleaning_patience);
        throw;
    } catch (const Error &) {
        archive->discard(cleaning_patience);
        throw;
    }
}

Datum export_days(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, 0);
    if (PG_ARGISNULL(collection_argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("collection must not be null"));
    const DateADT first = PG_ARGISNULL(first_day_argument) ? DATEVAL_NOBEGIN : PG_GETARG_DATEADT(first_day_argument);
    const DateADT last = PG_ARGISNULL(last_day_argument) ? DATEVAL_NOEND : PG_GETARG_DATEADT(last_day_argument);
    if (first > last)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("first_day must not be after last_day"));

    const size_t compression = choice_of("compression", text_argument(fcinfo, compression_argument), compressions);
    ArchiveOptions options{.target = access::authorize_write({.location = fcinfo->args[location_argument],
                                                              .credential = fcinfo->args[credential_argument]}),
                           .on_existing = static_cast<OnExisting>(choice_of(
                               "on_existing", text_argument(fcinfo, on_existing_argument), on_existing_choices)),
                           .name = std::string(text_argument(fcinfo, name_argument)),
                           .extension = extensions.at(compression)};
    require_folder(options.target.location);
    if (!PG_ARGISNULL(name_argument) && !objectstore::is_word(options.name, "_"))
        throw Error(sqlstate::invalid_parameter_value, "name may have only letters, digits and underscores");

    std::optional<Source> source;
    options.days = pg::call([&] { return source.emplace(PG_GETARG_OID(collection_argument)).days(first, last); });
    if (!options.days.empty())
        write_archive(fcinfo, *source, options, static_cast<objectstore::Compression>(compression));
    return 0;
}

} // namespace
} // namespace jsonlake::exporting

JSONLAKE_SQL_FUNCTION(jsonlake_export, jsonlake::exporting::export_days)
