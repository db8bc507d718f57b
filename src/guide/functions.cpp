// The SQL functions under data_guide and create_views.
#include "collection/partitions.hpp"
#include "collection/settings.hpp"
#include "guide/survey.hpp"
#include "guide/views.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/partition.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "utils/date.h"
#include "utils/jsonpath.h"
#include "utils/tuplestore.h"
}

namespace jsonlake::guide {
namespace {

using Field = std::optional<Datum>;

template <size_t Count>
void put_row(FunctionCallInfo fcinfo, const std::array<Field, Count> &fields) {
    const auto *result = castNode(ReturnSetInfo, fcinfo->resultinfo);
    if (result->setDesc->natts != Count)
        elog(ERROR, "the function's declaration does not match the jsonlake library");
    std::array<Datum, Count> values{};
    std::array<bool, Count> nulls{};
    for (size_t i = 0; i < Count; ++i) {
        values[i] = fields[i].value_or(0);
        nulls[i] = !fields[i];
    }
    tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
}

// Without a character that the cut has broken.
Datum bound_datum(std::string_view bound) {
    const int bytes = pg_encoding_verifymbstr(GetDatabaseEncoding(), bound.data(), static_cast<int>(bound.size()));
    return pg::varlena_datum(bound.substr(0, bytes));
}

void put_statistics(FunctionCallInfo fcinfo, const Path &path, Type type, bool has_days) {
    const Tally &tally = path.of(type);
    const char *sql_type = path.sql_type(type);
    const bool is_number = type == Type::Number;
    const bool is_string = type == Type::String;
    const bool has_length = is_string || type == Type::Array;
    put_row(fcinfo, std::to_array<Field>({
                        pg::varlena_datum(path.text),
                        pg::varlena_datum(name_of(type)),
                        Int64GetDatum(tally.documents),
                        Int64GetDatum(tally.values),
                        sql_type != nullptr ? pg::varlena_datum(sql_type) : Field(),
                        is_number ? path.numbers.min() : Field(),
                        is_number ? path.numbers.max() : Field(),
                        is_number ? Float8GetDatum(path.numbers.approximate_sum()) : Field(),
                        is_string ? bound_datum(path.strings.min()) : Field(),
                        is_string ? bound_datum(path.strings.max()) : Field(),
                        has_length ? UInt32GetDatum(tally.lengths.min) : Field(),
                        has_length ? UInt32GetDatum(tally.lengths.max) : Field(),
                        has_days ? DateADTGetDatum(tally.days.first) : Field(),
                        has_days ? DateADTGetDatum(tally.days.last) : Field(),
                    }));
}

void put_tree(FunctionCallInfo fcinfo, const Path &path, bool has_days) {
    check_stack_depth();
    CHECK_FOR_INTERRUPTS();
    for (size_t type = 0; type < type_count; ++type)
        if (path.has(static_cast<Type>(type)))
            put_statistics(fcinfo, path, static_cast<Type>(type), has_days);
    path.for_each_child([&](const Path &child) { put_tree(fcinfo, child, has_days); });
}

// From the arguments maps and detect_maps.
MapOptions map_options(FunctionCallInfo fcinfo, int first, bool must_match) {
    return {PG_ARGISNULL(first) ? nullptr : PG_GETARG_ARRAYTYPE_P(first),
            PG_ARGISNULL(first + 1) || PG_GETARG_BOOL(first + 1), must_match};
}

// From the arguments first_day and last_day, which follow the collection.
DayRange day_range(FunctionCallInfo fcinfo) {
    return {PG_ARGISNULL(1) ? DATEVAL_NOBEGIN : PG_GETARG_DATEADT(1),
            PG_ARGISNULL(2) ? DATEVAL_NOEND : PG_GETARG_DATEADT(2)};
}

Datum path_statistics(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, 0);
    if (PG_ARGISNULL(0))
        PG_RETURN_VOID();
    Oid source = PG_GETARG_OID(0);
    DayRange days = day_range(fcinfo);
    if (const std::optional<collection::DayRange> range = collection::partition_range(source)) {
        days = {std::max(days.first, range->first), std::min(days.last, range->end - 1)};
        source = get_partition_parent(source, true);
    }
    Relation collection = collection::open_collection(source, AccessShareLock);
    put_tree(fcinfo, survey_collection(collection, days, map_options(fcinfo, 3, !PG_ARGISNULL(5) && PG_GETARG_BOOL(5))),
             true);
    relation_close(collection, NoLock);
    PG_RETURN_VOID();
}

Datum document_statistics(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, 0);
    if (!PG_ARGISNULL(0))
        put_tree(fcinfo, survey_documents(PG_GETARG_ARRAYTYPE_P(0), map_options(fcinfo, 1, false)), false);
    PG_RETURN_VOID();
}

Datum view_definitions(FunctionCallInfo fcinfo) {
    if (PG_ARGISNULL(0) || PG_ARGISNULL(5) || PG_ARGISNULL(6) || PG_ARGISNULL(7))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("collection, prefix, min_frequency and max_columns must not be null"));
    InitMaterializedSRF(fcinfo, 0);
    const Oid oid = PG_GETARG_OID(0);
    Relation collection = collection::open_collection(oid, AccessShareLock);
    const Path &root = survey_collection(collection, day_range(fcinfo), map_options(fcinfo, 3, true));
    if (root.values() == 0)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("collection \"%s\" has no documents to make views from", RelationGetRelationName(collection)),
                errhint("Load some first, or choose other days."));

    const collection::Settings &settings = *collection::settings_of(collection);
    const bool has_iso_day = settings.date_path != nullptr && settings.date_format == nullptr;
    const ViewOptions options{
        .collection = pg::qualified_name(oid),
        .id_column = get_attname(oid, settings.id_column, false),
        .day_column = get_attname(oid, settings.day_column, false),
        .document_column = get_attname(oid, settings.document_column, false),
        .day_path =
            has_iso_day ? DatumGetCString(DirectFunctionCall1(jsonpath_out, PointerGetDatum(settings.date_path))) : "",
        .days = day_range(fcinfo),
        .prefix = text_to_cstring(PG_GETARG_TEXT_PP(5)),
        .min_frequency = PG_GETARG_FLOAT8(6),
        .max_columns = static_cast<size_t>(PG_GETARG_INT32(7)),
    };
    relation_close(collection, NoLock);

    auto &views = *pg::make_owned<std::vector<ViewDefinition>>(CurrentMemoryContext);
    views = define_views(root, options);
    for (const ViewDefinition &view : views)
        put_row(fcinfo, std::to_array<Field>({pg::varlena_datum(view.name), pg::varlena_datum(view.table_name),
                                              pg::varlena_datum(view.path), pg::varlena_datum(view.query)}));
    PG_RETURN_VOID();
}

} // namespace
} // namespace jsonlake::guide

JSONLAKE_SQL_FUNCTION(jsonlake_path_statistics, jsonlake::guide::path_statistics)
JSONLAKE_SQL_FUNCTION(jsonlake_document_statistics, jsonlake::guide::document_statistics)
JSONLAKE_SQL_FUNCTION(jsonlake_view_definitions, jsonlake::guide::view_definitions)
