// The SQL functions json_table and json_value.
#include "json_table/table.hpp"
#include "pg/jsonb_datum.hpp"

extern "C" {
#include "nodes/nodeFuncs.h"
}

namespace jsonlake::json_table {
namespace {

// What a call site has set up, kept until its path or its COLUMNS clause changes.
template <class Prepared>
class CallSite {
public:
    // `prepare` makes the object in the memory context that it is given.
    template <class Prepare>
    static Prepared &get(FmgrInfo *function, std::string_view path, std::string_view columns, Prepare prepare) {
        if (function->fn_extra == nullptr) {
            auto *site = static_cast<CallSite *>(MemoryContextAllocZero(function->fn_mcxt, sizeof(CallSite)));
            site->context_ = AllocSetContextCreate(function->fn_mcxt, "jsonlake call site", ALLOCSET_SMALL_SIZES);
            function->fn_extra = site;
        }
        CallSite &site = *static_cast<CallSite *>(function->fn_extra);
        if (site.prepared_ == nullptr || site.path_ != path || site.columns_ != columns) {
            site.prepared_ = nullptr;
            MemoryContextReset(site.context_);
            site.path_ = site.keep(path);
            site.columns_ = site.keep(columns);
            site.prepared_ = prepare(site.context_);
        }
        return *site.prepared_;
    }

private:
    std::string_view keep(std::string_view bytes) const {
        auto *copy = static_cast<char *>(MemoryContextAlloc(context_, bytes.size()));
        return {copy, bytes.copy(copy, bytes.size())};
    }

    MemoryContext context_;
    std::string_view path_;
    std::string_view columns_;
    Prepared *prepared_;
};

Datum json_table(FunctionCallInfo fcinfo) {
    auto *result = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
    if (result == nullptr || !IsA(result, ReturnSetInfo) || (result->allowedModes & SFRM_Materialize) == 0 ||
        result->expectedDesc == nullptr)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED), errmsg("json_table must be called in a FROM clause"),
                errhint("Write FROM jsonlake.json_table(...) AS t(name type, ...)."));
    result->returnMode = SFRM_Materialize;
    if (PG_ARGISNULL(1))
        return 0;

    const std::string_view columns = PG_ARGISNULL(2) ? "" : pg::varlena_bytes(PG_GETARG_DATUM(2));
    const auto prepare = [&](MemoryContext context) {
        return Table::make(context, PG_GETARG_JSONPATH_P(1), pnstrdup(columns.data(), columns.size()), 0,
                           result->expectedDesc);
    };
    Table &table = CallSite<Table>::get(fcinfo->flinfo, pg::varlena_bytes(PG_GETARG_DATUM(1)), columns, prepare);
    table.set_variables(PG_ARGISNULL(3) ? 0 : PG_GETARG_DATUM(3));
    if (PG_ARGISNULL(0))
        return 0;

    MemoryContext call_context = MemoryContextSwitchTo(result->econtext->ecxt_per_query_memory);
    result->setDesc = CreateTupleDescCopy(result->expectedDesc);
    result->setResult = tuplestore_begin_heap((result->allowedModes & SFRM_Materialize_Random) != 0, false, work_mem);
    MemoryContextSwitchTo(call_context);
    table.write_rows(pg::jsonb_view(PG_GETARG_DATUM(0)), result->setResult);
    return 0;
}

template <class Prepare>
Datum evaluate_value(FunctionCallInfo fcinfo, Prepare prepare) {
    if (PG_ARGISNULL(1))
        PG_RETURN_NULL();
    Column &column = CallSite<Column>::get(fcinfo->flinfo, pg::varlena_bytes(PG_GETARG_DATUM(1)), {}, prepare);
    const NullableDatum value =
        PG_ARGISNULL(0) ? column.from_items({}) : column.evaluate(pg::jsonb_view(PG_GETARG_DATUM(0)));
    fcinfo->isnull = value.isnull;
    return value.value;
}

Datum json_value(FunctionCallInfo fcinfo) {
    return evaluate_value(
        fcinfo, [&](MemoryContext context) { return Column::make_text_value(context, PG_GETARG_JSONPATH_P(1)); });
}

Datum json_value_typed(FunctionCallInfo fcinfo) {
    return evaluate_value(fcinfo, [&](MemoryContext context) {
        const Node *call = fcinfo->flinfo->fn_expr;
        if (call == nullptr || !IsA(call, FuncExpr))
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("could not determine the result type of json_value"));
        const auto *example = static_cast<Node *>(lthird(reinterpret_cast<const FuncExpr *>(call)->args));
        return Column::make_value(context, PG_GETARG_JSONPATH_P(1), exprType(example), exprTypmod(example));
    });
}

} // namespace
} // namespace jsonlake::json_table

JSONLAKE_SQL_FUNCTION(jsonlake_json_table, jsonlake::json_table::json_table)
JSONLAKE_SQL_FUNCTION(jsonlake_json_value, jsonlake::json_table::json_value)
JSONLAKE_SQL_FUNCTION(jsonlake_json_value_typed, jsonlake::json_table::json_value_typed)
