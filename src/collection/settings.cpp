#include "collection/settings.hpp"

#include "collection/partitions.hpp"
#include "pg/catalog.hpp"
#include "pg/relation_cache.hpp"
#include "pg/result_row.hpp"
#include "pg/simple_path.hpp"

extern "C" {
#include "access/relation.h"
#include "catalog/pg_constraint.h"
#include "optimizer/optimizer.h"
#include "utils/array.h"
#include "utils/fmgrprotos.h"
#include "utils/syscache.h"
}

namespace jsonlake::collection {
namespace {

class CheckCall {
public:
    explicit CheckCall(List *arguments) : arguments_(arguments) {}

    AttrNumber column(CheckArgument position) const { return as<Var>(position, T_Var)->varattno; }

    Datum value(CheckArgument position) const {
        const Const *constant = as<Const>(position, T_Const);
        return constant->constisnull ? 0 : PointerGetDatum(PG_DETOAST_DATUM(constant->constvalue));
    }

    const char *string(CheckArgument position) const {
        const Datum datum = value(position);
        return datum != 0 ? TextDatumGetCString(datum) : nullptr;
    }

private:
    template <class T>
    const T *as(CheckArgument position, NodeTag tag) const {
        const Node *node = pg::without_relabels(static_cast<Node *>(list_nth(arguments_, static_cast<int>(position))));
        if (nodeTag(node) != tag)
            ereport(ERROR, errcode(ERRCODE_INVALID_TABLE_DEFINITION),
                    errmsg("constraint must call jsonlake.check_document with three columns and constants"));
        return reinterpret_cast<const T *>(node);
    }

    List *arguments_;
};

std::span<const json::Path> compile_cluster_paths(Datum array) {
    if (array == 0)
        return {};
    Datum *texts = nullptr;
    int count = 0;
    deconstruct_array(DatumGetArrayTypeP(array), TEXTOID, -1, false, TYPALIGN_INT, &texts, nullptr, &count);

    auto *paths = pg::entry([] { return pg::make_owned<std::vector<json::Path>>(CurrentMemoryContext); });
    for (const Datum element : std::span(texts, count)) {
        const char *source = TextDatumGetCString(element);
        JsonPath *path = DatumGetJsonPathP(DirectFunctionCall1(jsonpath_in, CStringGetDatum(source)));
        pg::entry([&] { paths->push_back(pg::require_simple_path(path, "each element of cluster_by")); });
    }
    return *paths;
}

Settings read_call(const CheckCall &call) {
    Settings settings{};
    settings.id_column = call.column(CheckArgument::Id);
    settings.day_column = call.column(CheckArgument::Day);
    settings.document_column = call.column(CheckArgument::Document);
    const char *partition_by = call.string(CheckArgument::PartitionBy);
    settings.monthly = partition_by != nullptr && strcmp(partition_by, "month") == 0;
    settings.date_path = reinterpret_cast<JsonPath *>(DatumGetPointer(call.value(CheckArgument::DatePath)));
    settings.date_format = call.string(CheckArgument::DateFormat);
    settings.time_zone = call.string(CheckArgument::TimeZone);
    settings.calendar = pg::entry([&] {
        return pg::make_owned<Calendar>(CurrentMemoryContext, settings.date_path, settings.date_format,
                                        settings.time_zone);
    });
    settings.cluster_by = call.value(CheckArgument::ClusterBy);
    settings.cluster_paths = compile_cluster_paths(settings.cluster_by);
    return settings;
}

// It evaluates nothing: whoever reads the settings would run the functions of the table's owner.
std::optional<Settings> read_constraint(const char *stored_expression) {
    const FuncExpr *call =
        pg::as_own_call(static_cast<Node *>(stringToNode(stored_expression)), "jsonlake_check_document");
    if (call == nullptr)
        return std::nullopt;
    // This puts named and default arguments in their places.
    HeapTuple function = SearchSysCacheCopy1(PROCOID, ObjectIdGetDatum(call->funcid));
    return read_call(CheckCall(expand_function_arguments(call->args, false, BOOLOID, function)));
}

std::optional<Settings> derive_settings(Relation relation) {
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    for (int i = 0; constraints != nullptr && i < constraints->num_check; ++i) {
        if (const std::optional<Settings> settings = read_constraint(constraints->check[i].ccbin))
            return settings;
        constraints = RelationGetDescr(relation)->constr;
    }
    return std::nullopt;
}

pg::RelationCache<std::optional<Settings>> settings_cache(derive_settings, false);

Datum collection_settings(FunctionCallInfo fcinfo) {
    Relation relation = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
    if (relation == nullptr)
        PG_RETURN_NULL();
    const Settings *settings = settings_of(relation);
    relation_close(relation, AccessShareLock);
    if (settings == nullptr)
        PG_RETURN_NULL();

    const auto unless_null = [](Datum pointer) { return pointer != 0 ? std::optional(pointer) : std::nullopt; };
    const auto string = [&](const char *value) {
        return unless_null(value != nullptr ? CStringGetTextDatum(value) : 0);
    };
    return pg::result_row(fcinfo, {unless_null(PointerGetDatum(settings->date_path)), string(settings->date_format),
                                   string(settings->time_zone), string(settings->monthly ? "month" : "day"),
                                   unless_null(settings->cluster_by)});
}

} // namespace

const Settings *settings_of(Relation relation) {
    const TupleConstr *constraints = RelationGetDescr(relation)->constr;
    if (constraints == nullptr || constraints->num_check == 0)
        return nullptr;
    const std::optional<Settings> &settings = settings_cache.get(relation);
    return settings ? &*settings : nullptr;
}

void check_new_constraint(Oid constraint) {
    if (const auto expression =
            pg::catalog_value(ConstraintRelationId, constraint, Anum_pg_constraint_conbin, SnapshotSelf))
        read_constraint(TextDatumGetCString(*expression));
}

Relation open_collection(Oid collection, LOCKMODE mode) {
    Relation relation = try_relation_open(collection, mode);
    if (relation == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", collection));
    const Settings *settings = settings_of(relation);
    if (settings == nullptr || !is_partitioned_by_day(relation, settings->day_column))
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("\"%s\" is not a collection", RelationGetRelationName(relation)),
                errhint("Make one with jsonlake.create_collection()."));
    return relation;
}

} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_collection_settings, jsonlake::collection::collection_settings)
