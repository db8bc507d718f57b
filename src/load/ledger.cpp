#include "load/ledger.hpp"

#include "collection/settings.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "executor/spi.h"
#include "utils/array.h"
#include "utils/date.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::load {
namespace {

using Treatment = File::Treatment;

constexpr std::optional<Datum> null;

// An array of what `value` gives for each file that is loaded.
template <class Value>
pg::Argument column(const std::vector<File> &files, Oid type, Value value) {
    ArrayBuildState *array = initArrayResult(type, CurrentMemoryContext, false);
    for (const File &file : files) {
        if (file.treatment == Treatment::Compare)
            continue;
        const std::optional<Datum> element = value(file);
        accumArrayResult(array, element.value_or(0), !element, type, CurrentMemoryContext);
    }
    return {get_array_type(type), makeArrayResult(array, CurrentMemoryContext)};
}

pg::Argument names(const std::vector<File> &files) {
    return column(files, TEXTOID, [](const File &file) { return pg::varlena_datum(file.object.name); });
}

// What the ledger has on a file.
struct Entry {
    enum class Holder : uint8_t { None, ThisLoad, EarlierLoad };

    Holder holder;
    const char *version;
    std::optional<uint64> bytes;
    bool has_other_days; // than the one being replaced
};

void read_entries(const LoadIdentity &load, pg::Argument file_names, json::Day day, std::span<Entry> entries) {
    MemoryContext caller_context = CurrentMemoryContext;
    std::array<Oid, 4> types{REGCLASSOID, INT8OID, file_names.type, DATEOID};
    std::array values{ObjectIdGetDatum(load.collection), Int64GetDatum(load.id), file_names.value,
                      DateADTGetDatum(day)};
    SPI_connect();
    // One probe for each file. A join would be quadratic for a collection that the statistics do not know yet.
    SPI_execute_with_args(
        R"(SELECT given.position, load_id = $2, version, bytes, (first_day < $4 OR last_day > $4) IS TRUE
           FROM unnest($3) WITH ORDINALITY given(name, position),
                LATERAL (SELECT * FROM jsonlake.ledger WHERE collection = $1 AND file = given.name OFFSET 0) entry)",
        types.size(), types.data(), values.data(), nullptr, false, 0);
    for (HeapTuple row : std::span(SPI_tuptable->vals, SPI_processed)) {
        std::array<Datum, 5> fields{};
        std::array<bool, 5> nulls{};
        heap_deform_tuple(row, SPI_tuptable->tupdesc, fields.data(), nulls.data());
        entries[DatumGetInt64(fields[0]) - 1] = {
            .holder = DatumGetBool(fields[1]) ? Entry::Holder::ThisLoad : Entry::Holder::EarlierLoad,
            .version = nulls[2] ? "" : MemoryContextStrdup(caller_context, TextDatumGetCString(fields[2])),
            .bytes = nulls[3] ? std::nullopt : std::optional(DatumGetUInt64(fields[3])),
            .has_other_days = DatumGetBool(fields[4])};
    }
    SPI_finish();
}

// Returns false if the file need not be read.
bool choose_treatment(File &file, const Entry &entry, const Reloading &reloading) {
    if (entry.holder == Entry::Holder::ThisLoad || reloading.force)
        return true;
    // A claim that failed and left no entry has met one that a replacement has removed since.
    if (entry.holder == Entry::Holder::None)
        return reloading.dry_run || reloading.replaced_day;

    file.loaded_version = entry.version;
    const bool is_unchanged = !file.object.version.empty() && file.object.version == entry.version &&
                              (!file.object.size || !entry.bytes || file.object.size == entry.bytes);
    if (reloading.replaced_day) {
        if (entry.has_other_days)
            file.treatment = is_unchanged ? Treatment::SkipOtherDays : Treatment::RefuseOtherDays;
    } else if (file.object.version.empty()) {
        file.treatment = Treatment::Compare;
    } else if (!is_unchanged) {
        throw changed_file(file);
    }
    return reloading.replaced_day || !is_unchanged;
}

// The ledger keeps a file of several days, so what it has given to this day would never be loaded again.
void require_sources_of_day(const LoadIdentity &load, const std::vector<File> &files, json::Day day,
                            Snapshot snapshot) {
    const pg::Argument file_names = names(files);
    std::array<Oid, 3> types{REGCLASSOID, DATEOID, file_names.type};
    std::array values{ObjectIdGetDatum(load.collection), DateADTGetDatum(day), file_names.value};
    SPI_connect();
    SPIPlanPtr plan = SPI_prepare(R"(SELECT file FROM jsonlake.ledger
                                     WHERE collection = $1 AND first_day < last_day
                                       AND $2 BETWEEN first_day AND last_day
                                     EXCEPT SELECT unnest($3) ORDER BY 1)",
                                  types.size(), types.data());
    SPI_execute_snapshot(plan, values.data(), nullptr, snapshot, InvalidSnapshot, true, false, 1);
    if (SPI_processed > 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("replacing the day could lose documents of file \"%s\"",
                       SPI_getvalue(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1)),
                errdetail("That file was loaded into several days, and the location does not match it."),
                errhint("Widen the location to match it too. To give up those documents, delete the day's documents "
                        "first, in the same transaction."));
    SPI_finish();
}

} // namespace

size_t claim_files(const LoadIdentity &load, std::vector<File> &files, const Reloading &reloading) {
    const std::span<Entry> entries = pg::allocate_array<Entry>(files.size());
    const pg::Argument file_names = names(files);
    uint64 claimed = 0;
    as_extension([&] {
        // In the order of their names, so that two loads cannot deadlock.
        if (!reloading.dry_run)
            claimed = pg::execute(
                R"(INSERT INTO jsonlake.ledger (collection, load_id, file)
                   SELECT $1, $2, unnest($3) ON CONFLICT DO NOTHING)",
                {{REGCLASSOID, ObjectIdGetDatum(load.collection)}, {INT8OID, Int64GetDatum(load.id)}, file_names});
        if (claimed < files.size())
            read_entries(load, file_names, reloading.replaced_day.value_or(0), entries);
    });
    if (claimed == files.size())
        return 0;

    size_t skipped = 0;
    size_t kept = 0;
    for (size_t i = 0; i < files.size(); ++i) {
        const bool is_read = choose_treatment(files[i], entries[i], reloading);
        skipped += !is_read || files[i].treatment == Treatment::Compare;
        if (is_read)
            std::swap(files[kept++], files[i]);
    }
    files.resize(kept);
    return skipped;
}

void clear_day(const LoadIdentity &load, Relation collection, json::Day day, const std::vector<File> &files,
               bool force) {
    // One snapshot for all, and a new one: it must see the loads that this one has waited for.
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    const pg::Argument day_argument{DATEOID, DateADTGetDatum(day)};
    execute_as_extension(
        R"(DELETE FROM jsonlake.ledger WHERE collection = $1 AND load_id <> $2
               AND coalesce(first_day, source_date) = $3 AND coalesce(last_day, source_date) = $3)",
        {{REGCLASSOID, ObjectIdGetDatum(load.collection)}, {INT8OID, Int64GetDatum(load.id)}, day_argument}, snapshot);
    const collection::Settings &settings = *collection::settings_of(collection);
    const bool has_date_path = settings.calendar->has_date_path();
    const uint64 deleted =
        pg::execute(psprintf("DELETE FROM %s WHERE %s OPERATOR(pg_catalog.=) $1", pg::qualified_name(load.collection),
                             pg::quoted_column_name(load.collection, settings.day_column)),
                    {day_argument}, snapshot);
    if (deleted > 0 && has_date_path && !force)
        as_extension([&] { require_sources_of_day(load, files, day, snapshot); });
    UnregisterSnapshot(snapshot);
}

void record_files(const LoadIdentity &load, const std::vector<File> &files) {
    const auto day = [&](json::Day File::*member) {
        return column(files, DATEOID,
                      [&](const File &file) { return file.documents > 0 ? DateADTGetDatum(file.*member) : null; });
    };
    // A file that was read for only one of its days keeps its counts, and its whole entry if it has not that day.
    const auto count = [&](uint64_t File::*member) {
        return column(files, INT8OID, [&](const File &file) {
            return file.treatment != Treatment::SkipOtherDays ? UInt64GetDatum(file.*member) : null;
        });
    };
    execute_as_extension(
        R"(INSERT INTO jsonlake.ledger AS earlier (collection, load_id, role, loaded, source_date,
                                                   file, version, bytes, documents, rejected, first_day, last_day)
           SELECT $1, $2, $3, statement_timestamp(), * FROM unnest($4, $5, $6, $7, $8, $9, $10, $11)
           ON CONFLICT (collection, file) DO UPDATE SET
               load_id = $2, role = $3, loaded = excluded.loaded, source_date = excluded.source_date,
               version = excluded.version, bytes = excluded.bytes,
               documents = coalesce(excluded.documents, earlier.documents),
               rejected = coalesce(excluded.rejected, earlier.rejected),
               first_day = least(earlier.first_day, excluded.first_day),
               last_day = greatest(earlier.last_day, excluded.last_day)
           WHERE excluded.documents IS NOT NULL OR excluded.first_day IS NOT NULL)",
        {{REGCLASSOID, ObjectIdGetDatum(load.collection)},
         {INT8OID, Int64GetDatum(load.id)},
         {NAMEOID, NameGetDatum(load.role)},
         column(files, DATEOID,
                [&](const File &) { return load.source_date ? DateADTGetDatum(*load.source_date) : null; }),
         names(files),
         column(files, TEXTOID, [](const File &file) { return pg::varlena_datum(file.version()); }),
         column(files, INT8OID,
                [](const File &file) { return file.object.size ? UInt64GetDatum(*file.object.size) : null; }),
         count(&File::documents),
         count(&File::rejected),
         day(&File::first_day),
         day(&File::last_day)});
}

} // namespace jsonlake::load
