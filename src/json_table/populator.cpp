#include "json_table/populator.hpp"

#include "pg/jsonb_datum.hpp"
#include "pg/list.hpp"

extern "C" {
#if PG_VERSION_NUM >= 170000
#include "nodes/miscnodes.h"
#include "utils/jsonfuncs.h"
#else
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
#endif
}

namespace jsonlake::json_table {

#if PG_VERSION_NUM >= 170000

Populator *Populator::make(Oid type, int32 typmod) {
    Populator *populator = pg::allocate_array<Populator>(1).data();
    populator->type_ = type;
    populator->typmod_ = typmod;
    populator->context_ = CurrentMemoryContext;
    return populator;
}

std::optional<Datum> Populator::populate(const json::JsonbView &value, pg::OnBadData on_bad_data) {
    ErrorSaveContext errors{.type = T_ErrorSaveContext};
    bool is_null = false;
    const Datum result =
        json_populate_type(pg::jsonb_datum(value), JSONBOID, type_, typmod_, &cache_, context_, &is_null, false,
                           on_bad_data == pg::OnBadData::Return ? pg::as_node(&errors) : nullptr);
    return errors.error_occurred ? std::nullopt : std::optional(result);
}

#else

// These versions populate only records, so the value travels as the one field of a record.
constexpr const char *field_name = "value";

Populator *Populator::make(Oid type, int32 typmod) {
    Populator *populator = pg::allocate_array<Populator>(1).data();
    populator->type_ = type;
    populator->recovery_ = pg::input_recovery(type);

    TupleDesc record = CreateTemplateTupleDesc(1);
    TupleDescInitEntry(record, 1, field_name, type, typmod, 0);
    Datum field = 0;
    bool is_null = true;
    populator->empty_record_ = HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(record), &field, &is_null));

    List *arguments = lappend(NIL, makeNullConst(RECORDOID, -1, InvalidOid));
    fmgr_info(F_JSONB_POPULATE_RECORD, &populator->populate_record_);
    populator->populate_record_.fn_expr = pg::as_node(
        makeFuncExpr(F_JSONB_POPULATE_RECORD, RECORDOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    return populator;
}

std::optional<Datum> Populator::populate(const json::JsonbView &value, pg::OnBadData on_bad_data) {
    // In a field, a null or a string would be accepted.
    if (!json::is_container(value.kind())) {
        if (on_bad_data == pg::OnBadData::Return)
            return std::nullopt;
        ereport(ERROR,
                errcode(type_is_array(type_) ? ERRCODE_INVALID_TEXT_REPRESENTATION : ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("cannot convert a JSON scalar to type %s", format_type_be(type_)));
    }

    const Datum object = pg::jsonb_object_datum(field_name, value);
    Datum record = 0;
    const auto run = [&] { record = FunctionCall2(&populate_record_, empty_record_, object); };
    if (on_bad_data == pg::OnBadData::Raise)
        run();
    else if (!pg::attempt(recovery_, run))
        return std::nullopt;

    // A field may have a short header, which a composite datum must not.
    bool is_null = false;
    return PointerGetDatum(PG_DETOAST_DATUM(GetAttributeByNum(DatumGetHeapTupleHeader(record), 1, &is_null)));
}

#endif

} // namespace jsonlake::json_table
