#include "json_table/record_field.hpp"

#include "pg/jsonb_datum.hpp"
#include "pg/list.hpp"

extern "C" {
#include "executor/executor.h"
#include "funcapi.h"
#include "nodes/makefuncs.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::json_table {

// The server applies these rules only to records, so the value travels as the one field of a record.
constexpr const char *field_name = "value";

RecordField *RecordField::make(Oid type, int32 typmod) {
    RecordField *field = pg::allocate_array<RecordField>(1).data();
    field->is_varlena_ = get_typlen(type) == -1;

    TupleDesc record = CreateTemplateTupleDesc(1);
    TupleDescInitEntry(record, 1, field_name, type, typmod, 0);
    Datum value = 0;
    bool is_null = true;
    field->empty_record_ = HeapTupleGetDatum(heap_form_tuple(BlessTupleDesc(record), &value, &is_null));

    List *arguments = lappend(NIL, makeNullConst(RECORDOID, -1, InvalidOid));
    fmgr_info(F_JSONB_POPULATE_RECORD, &field->populate_record_);
    field->populate_record_.fn_expr = pg::as_node(
        makeFuncExpr(F_JSONB_POPULATE_RECORD, RECORDOID, arguments, InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
    return field;
}

NullableDatum RecordField::convert(const json::JsonbView &value) {
    const Datum record = FunctionCall2(&populate_record_, empty_record_, pg::jsonb_object_datum(field_name, value));
    NullableDatum result{};
    result.value = GetAttributeByNum(DatumGetHeapTupleHeader(record), 1, &result.isnull);
    // A field may have a short header, which a composite datum must not.
    if (is_varlena_ && !result.isnull)
        result.value = PointerGetDatum(PG_DETOAST_DATUM(result.value));
    return result;
}

} // namespace jsonlake::json_table
