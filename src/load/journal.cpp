#include "load/journal.hpp"

#include "access/masking.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"

#include <algorithm>

extern "C" {
#include "access/heapam.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/namespace.h"
#include "commands/sequence.h"
#include "mb/pg_wchar.h"
#include "utils/acl.h"
#include "utils/date.h"
#include "utils/fmgrprotos.h"
#include "utils/rls.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"
#include "utils/xid8.h"
}

namespace jsonlake::load {
namespace {

constexpr size_t max_reject_bytes = size_t{1} << 20;

constexpr std::optional<Datum> null;

// Bytes that text cannot hold become \xNN.
Datum printable(std::string_view bytes) {
    StringInfo text = makeStringInfo();
    while (!bytes.empty()) {
        const int valid = pg_encoding_verifymbstr(PG_UTF8, bytes.data(), static_cast<int>(bytes.size()));
        appendBinaryStringInfo(text, bytes.data(), valid);
        if (valid == 0)
            appendStringInfo(text, "\\x%02x", static_cast<unsigned char>(bytes.front()));
        bytes.remove_prefix(std::max(valid, 1));
    }
    return CStringGetTextDatum(text->data);
}

// A frozen row is visible to all and outlives a rollback or a crash. The tables have no indexes, which such a row
// could be left out of. Each starts with the load's id, collection and role.
void append(const char *table_name, int options, const LoadIdentity &load,
            std::initializer_list<std::optional<Datum>> columns) {
    Relation table = table_open(record_table(table_name), RowExclusiveLock);
    const std::array identity{Int64GetDatum(load.id), ObjectIdGetDatum(load.collection), NameGetDatum(load.role)};
    const size_t count = identity.size() + columns.size();
    if (std::cmp_not_equal(RelationGetNumberOfAttributes(table), count))
        elog(ERROR, "table \"%s\" does not match the jsonlake library", table_name);

    const std::span<Datum> values = pg::allocate_array<Datum>(count);
    const std::span<bool> nulls = pg::allocate_array<bool>(count);
    std::ranges::copy(identity, values.begin());
    for (size_t i = identity.size(); const std::optional<Datum> &column : columns) {
        values[i] = column.value_or(0);
        nulls[i++] = !column;
    }
    HeapTuple row = heap_form_tuple(RelationGetDescr(table), values.data(), nulls.data());
    heap_insert(table, row, GetCurrentCommandId(true), options, nullptr);
    table_close(table, NoLock);
}

Datum may_see_load_function(FunctionCallInfo fcinfo) {
    PG_RETURN_BOOL(may_see_load(PG_GETARG_OID(0), NameStr(*PG_GETARG_NAME(1))));
}

// A URL that is almost a store's is taken for a web server's, whose path is not hidden.
Datum without_secrets(const char *text) {
    const char *redacted = access::redacted_copy(text);
    return printable(redacted != nullptr ? redacted : text);
}

} // namespace

Oid record_table(const char *name) {
    return get_relname_relid(name, get_namespace_oid("jsonlake", true));
}

uint64 execute_as_extension(const char *sql, std::initializer_list<pg::Argument> arguments, Snapshot snapshot) {
    uint64 rows = 0;
    as_extension([&] { rows = pg::execute(sql, arguments, snapshot); });
    return rows;
}

LoadIdentity record_start(Oid collection, const char *location, std::optional<json::Day> source_date,
                          TimestampTz started) {
    const Datum role = DirectFunctionCall1(namein, CStringGetDatum(GetUserNameFromId(GetUserId(), false)));
    const LoadIdentity load{nextval_internal(record_table("load_id_seq"), false), collection, DatumGetName(role),
                            source_date};
    append("load_start", HEAP_INSERT_FROZEN, load,
           {without_secrets(location), source_date ? DateADTGetDatum(*source_date) : null, TimestampTzGetDatum(started),
            FullTransactionIdGetDatum(GetTopFullTransactionId())});
    return load;
}

void record_failure(const LoadIdentity &load, const ErrorData &error) {
    StringInfo text = makeStringInfo();
    for (const char *part : {error.message, error.detail, error.hint})
        if (part != nullptr)
            appendStringInfo(text, "%s%s", text->len > 0 ? "\n" : "", part);
    // The rest of the context quotes the statements around the load, whose URLs may hold secrets.
    if (const char *place = error.context != nullptr ? strstr(error.context, "loading line ") : nullptr)
        appendStringInfo(text, "\n%.*s", static_cast<int>(strcspn(place, "\n")), place);
    append("load_end", HEAP_INSERT_FROZEN, load,
           {CStringGetTextDatum("failed"), TimestampTzGetDatum(GetCurrentTimestamp()), null, null, null, null, null,
            CStringGetTextDatum(unpack_sql_state(error.sqlerrcode)), without_secrets(text->data)});
}

void record_success(const LoadIdentity &load, const Totals &totals, bool is_dry_run) {
    append("load_end", 0, load,
           {CStringGetTextDatum(is_dry_run ? "dry run" : "succeeded"), TimestampTzGetDatum(GetCurrentTimestamp()),
            UInt64GetDatum(totals.files), UInt64GetDatum(totals.skipped_files), UInt64GetDatum(totals.documents),
            UInt64GetDatum(totals.rejected), UInt64GetDatum(totals.bytes), null, null});
}

void record_reject(const LoadIdentity &load, const Reject &reject) {
    const std::string_view text = reject.is_jsonb
                                      ? DatumGetCString(DirectFunctionCall1(jsonb_out, pg::varlena_datum(reject.text)))
                                      : std::string_view(reject.text);
    append("load_reject", 0, load,
           {printable(reject.origin.file->object.name), UInt64GetDatum(reject.origin.line), printable(reject.reason),
            printable(text.substr(0, max_reject_bytes))});
}

// Errors and rejects quote documents, which a policy may hide from all but the role that brought them.
bool may_see_load(Oid collection, const char *role) {
    if (!SearchSysCacheExists1(RELOID, ObjectIdGetDatum(collection)) || !pg::may_select(collection))
        return false;
    return check_enable_rls(collection, InvalidOid, true) != RLS_ENABLED || get_role_oid(role, true) == GetUserId();
}

} // namespace jsonlake::load

JSONLAKE_SQL_FUNCTION(jsonlake_may_see_load, jsonlake::load::may_see_load_function)
