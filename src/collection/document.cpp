#include "collection/document.hpp"

#include "error.hpp"
#include "pg/jsonb_datum.hpp"
#include "pg/memory.hpp"
#include "json/document_id.hpp"
#include "json/jsonb_writer.hpp"

#include <fmt/core.h>

extern "C" {
#include "utils/date.h"
#include "utils/jsonb.h"
}

namespace jsonlake::collection {

bool is_preloaded = false;

namespace {

using json::JsonbView;
using json::Kind;

// Throws, and never longjmps.
Datum with_id(const JsonbView &document, std::string_view id) {
    uint32_t position = 0;
    json::JsonbView::Cursor keys(document, 0);
    while (position < document.size() && json::key_less(keys.next().bytes(), json::id_key))
        ++position;

    json::Bytes root;
    root.reserve(document.bytes().size() + id.size() + 64);
    json::JsonbWriter object(root, Kind::Object, document.size() + 1);
    JsonbView::Cursor entries(document, 0);
    for (const std::string_view added : {json::id_key, id})
        for (uint32_t i = 0; i <= document.size(); ++i)
            i == position ? object.add_string(added) : object.add_copy(entries.next());
    return pg::call([&] { return pg::varlena_datum(root.view()); });
}

void check_call(FunctionCallInfo fcinfo, const Calendar &calendar) {
    const auto argument = [&](CheckArgument position) { return PG_GETARG_DATUM(static_cast<int>(position)); };
    check_document(calendar, pg::varlena_bytes(argument(CheckArgument::Id)),
                   DatumGetDateADT(argument(CheckArgument::Day)),
                   JsonbView(pg::varlena_bytes(argument(CheckArgument::Document))));
}

Datum check_document_function(FunctionCallInfo fcinfo) {
    const auto is_null = [&](CheckArgument position) { return PG_ARGISNULL(static_cast<int>(position)); };
    const auto string = [&](CheckArgument position) {
        return is_null(position) ? nullptr : text_to_cstring(PG_GETARG_TEXT_PP(static_cast<int>(position)));
    };
    if (is_null(CheckArgument::Id) || is_null(CheckArgument::Day) || is_null(CheckArgument::Document))
        PG_RETURN_BOOL(false);

    auto *calendar = static_cast<const Calendar *>(fcinfo->flinfo->fn_extra);
    if (calendar == nullptr) {
        bool constant = true;
        for (const CheckArgument position :
             {CheckArgument::DatePath, CheckArgument::DateFormat, CheckArgument::TimeZone})
            constant &= get_fn_expr_arg_stable(fcinfo->flinfo, static_cast<int>(position));
        JsonPath *path = is_null(CheckArgument::DatePath)
                             ? nullptr
                             : PG_GETARG_JSONPATH_P(static_cast<int>(CheckArgument::DatePath));
        auto *made = pg::make_owned<Calendar>(constant ? fcinfo->flinfo->fn_mcxt : CurrentMemoryContext, path,
                                              string(CheckArgument::DateFormat), string(CheckArgument::TimeZone));
        fcinfo->flinfo->fn_extra = constant ? made : nullptr;
        calendar = made;
    }
    check_call(fcinfo, *calendar);
    PG_RETURN_BOOL(true);
}

Datum derived_function(FunctionCallInfo fcinfo) {
    if (!is_preloaded)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("cannot derive the id and day of a document, because jsonlake is not preloaded"),
                errhint("Add jsonlake to shared_preload_libraries and restart the server."));
    PG_RETURN_NULL();
}

} // namespace

Datum id_text(const JsonbView &id) {
    if (id.kind() == Kind::String)
        return pg::varlena_datum(id.bytes());
    const Datum jsonb = pg::entry([&] { return pg::jsonb_datum(id); });
    return CStringGetTextDatum(JsonbToCString(nullptr, &DatumGetJsonbP(jsonb)->root, 0));
}

void derive_columns(const Settings &settings, Derived derived, TupleTableSlot *slot) {
    const auto set = [slot](AttrNumber column, Datum value) {
        slot->tts_values[column - 1] = value;
        slot->tts_isnull[column - 1] = false;
    };
    const bool has_id = !slot->tts_isnull[settings.id_column - 1];
    const bool has_day = !slot->tts_isnull[settings.day_column - 1];
    if (slot->tts_isnull[settings.document_column - 1])
        ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION), errmsg("document must not be null"));

    // The constraint and the access method read it too, so it is detoasted once for all.
    const Datum jsonb = PointerGetDatum(PG_DETOAST_DATUM(slot->tts_values[settings.document_column - 1]));
    set(settings.document_column, jsonb);
    JsonbView document(pg::varlena_bytes(jsonb));

    if (const std::optional<JsonbView> id = json::find_id(document)) {
        if (derived.id || !has_id)
            set(settings.id_column, id_text(*id));
    } else {
        if (!has_id)
            set(settings.id_column, pg::varlena_datum(json::IdGenerator().next()));
        set(settings.document_column, with_id(document, pg::varlena_bytes(slot->tts_values[settings.id_column - 1])));
    }

    const Calendar &calendar = *settings.calendar;
    if (calendar.has_date_path() && (derived.day || !has_day))
        set(settings.day_column, DateADTGetDatum(calendar.day_of(document)));
    else if (!has_day)
        set(settings.day_column, DateADTGetDatum(calendar.today()));
}

void check_document(const Calendar &calendar, std::string_view id, json::Day day, const JsonbView &document) {
    const std::optional<JsonbView> member = json::find_id(document);
    if (!member)
        throw Error(sqlstate::check_violation, "document has no _id", {}, "Write to the collection, which adds one.");
    const std::string_view member_text = member->kind() == Kind::String
                                             ? member->bytes()
                                             : pg::call([&] { return pg::varlena_bytes(id_text(*member)); });
    if (member_text != id)
        throw Error(sqlstate::check_violation, "the _id of a row differs from that of its document",
                    fmt::format("The row has \"{:.60}\" and the document \"{:.60}\".", id, member_text));

    if (const json::Day own_day = calendar.has_date_path() ? calendar.day_of(document) : day; own_day != day)
        throw Error(sqlstate::check_violation, "the day of a row differs from that of its document",
                    fmt::format("The document is of {}.", json::format_day(own_day)));
}

} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_check_document, jsonlake::collection::check_document_function)
JSONLAKE_SQL_FUNCTION(jsonlake_derived, jsonlake::collection::derived_function)
