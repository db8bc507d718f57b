// Turns the changes of one key into the rows of its history: (valid_from, valid_to, attributes).
//
// A change is a record (date, source, column, values), whose values are for the result's columns from `column` on. One
// that starts at valid_to is a row of an existing history.
#include "pg/memory.hpp"

#include <algorithm>
#include <tuple>
#include <vector>

extern "C" {
#include "access/htup_details.h"
#include "funcapi.h"
#include "utils/array.h"
#include "utils/datum.h"
#include "utils/tuplestore.h"
#include "utils/typcache.h"
}

namespace jsonlake::history {
namespace {

constexpr int valid_from = 0;
constexpr int valid_to = 1;
constexpr int first_attribute = 2;

constexpr int date_field = 0;
constexpr int source_field = 1;
constexpr int column_field = 2;
constexpr int first_value_field = 3;

[[noreturn]] void refuse_arguments() {
    ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("arguments of history_rows do not match its result"));
    pg_unreachable();
}

const char *output_text(Oid type, Datum value) {
    Oid function = InvalidOid;
    bool is_varlena = false;
    getTypeOutputInfo(type, &function, &is_varlena);
    return OidOutputFunctionCall(function, value);
}

struct Fields {
    TupleDesc descriptor;
    Datum *values;
    bool *nulls;

    int size() const { return descriptor->natts; }
    Oid type(int field) const { return TupleDescAttr(descriptor, field)->atttypid; }
    bool holds(int field, Oid wanted) const { return type(field) == wanted && !nulls[field]; }

    bool agrees(const Fields &other, int field, int other_field) const {
        if (nulls[field] || other.nulls[other_field])
            return nulls[field] == other.nulls[other_field];
        const auto *attribute = TupleDescAttr(descriptor, field);
        return datum_image_eq(values[field], other.values[other_field], attribute->attbyval, attribute->attlen);
    }
};

struct Change {
    int64 date;
    int column;
    Oid source;
    Fields fields;

    bool is_existing_history() const { return column == valid_to; }
};

class HistoryWriter {
public:
    HistoryWriter(MemoryContext context, TupleDesc result) : context_(context), result_(result) {}

    void write(Datum key, HeapTupleHeader defaults, ArrayType *changes, Tuplestorestate *rows) {
        row_ = deform(defaults);
        require_types(row_, 0, 0);
        if (row_.size() != result_->natts || row_.size() < first_attribute ||
            row_.type(valid_to) != row_.type(valid_from))
            refuse_arguments();
        existing_ = deform(defaults);

        const std::span<const Change> sorted = sorted_changes(key, changes);
        for (const Change &change : sorted) {
            CHECK_FOR_INTERRUPTS();
            const Change *next = &change != &sorted.back() ? &change + 1 : nullptr;
            apply(change);
            if (next != nullptr && next->date == change.date) {
                require_no_conflict(key, change, *next);
            } else {
                set_period(change, next);
                tuplestore_putvalues(rows, result_, row_.values, row_.nulls);
            }
        }
    }

private:
    // Dates, timestamps and integers all order as their datums do.
    int64 position_of(Datum date) const {
        switch (row_.type(valid_from)) {
        case DATEOID:
        case INT4OID:
            return DatumGetInt32(date);
        case TIMESTAMPOID:
        case TIMESTAMPTZOID:
        case INT8OID:
            return DatumGetInt64(date);
        default:
            refuse_arguments();
        }
    }

    TupleDesc descriptor_of(HeapTupleHeader record) {
        const Oid type = HeapTupleHeaderGetTypeId(record);
        const int32 typmod = HeapTupleHeaderGetTypMod(record);
        for (TupleDesc known : descriptors_)
            if (known->tdtypmod == typmod && known->tdtypeid == type)
                return known;
        MemoryContext caller_context = MemoryContextSwitchTo(context_);
        TupleDesc descriptor = lookup_rowtype_tupdesc_copy(type, typmod);
        MemoryContextSwitchTo(caller_context);
        return descriptors_.emplace_back(descriptor);
    }

    Fields deform(HeapTupleHeader record) {
        TupleDesc descriptor = descriptor_of(record);
        auto *values = static_cast<Datum *>(palloc(descriptor->natts * (sizeof(Datum) + sizeof(bool))));
        const Fields fields{descriptor, values, reinterpret_cast<bool *>(values + descriptor->natts)};
        HeapTupleData tuple{HeapTupleHeaderGetDatumLength(record), {}, InvalidOid, record};
        heap_deform_tuple(&tuple, descriptor, fields.values, fields.nulls);
        return fields;
    }

    void require_types(const Fields &fields, int field, int column) const {
        for (; field < fields.size(); ++field, ++column)
            if (column >= result_->natts || fields.type(field) != TupleDescAttr(result_, column)->atttypid)
                refuse_arguments();
    }

    Change read_change(Datum key, Datum record) {
        const Fields fields = deform(DatumGetHeapTupleHeader(record));
        if (fields.size() < first_value_field || fields.type(date_field) != row_.type(valid_from) ||
            !fields.holds(source_field, REGCLASSOID) || !fields.holds(column_field, INT4OID))
            refuse_arguments();
        const Change change{position_of(fields.values[date_field]), DatumGetInt32(fields.values[column_field]),
                            DatumGetObjectId(fields.values[source_field]), fields};
        if (change.column < valid_to ||
            (change.is_existing_history() && fields.size() - first_value_field != row_.size() - valid_to))
            refuse_arguments();
        require_types(fields, first_value_field, change.column);

        if (fields.nulls[date_field])
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                    errmsg("%s has a row without an effective date", output_text(REGCLASSOID, change.source)),
                    errdetail("Its key is %s.", output_text(RECORDOID, key)));
        return change;
    }

    // On one date, the existing history comes first, so that the sources prevail.
    std::span<const Change> sorted_changes(Datum key, ArrayType *array) {
        Datum *records = nullptr;
        int count = 0;
        deconstruct_array(array, RECORDOID, -1, false, TYPALIGN_DOUBLE, &records, nullptr, &count);
        const std::span changes(
            static_cast<Change *>(MemoryContextAllocHuge(CurrentMemoryContext, count * sizeof(Change))), count);
        for (int i = 0; i < count; ++i)
            changes[i] = read_change(key, records[i]);
        std::ranges::sort(changes, {},
                          [](const Change &change) { return std::tuple(change.date, change.column, change.source); });
        return changes;
    }

    static void require_no_conflict(Datum key, const Change &change, const Change &next) {
        if (next.column != change.column || next.fields.descriptor != change.fields.descriptor)
            return;
        for (int field = first_value_field; field < change.fields.size(); ++field)
            if (!change.fields.agrees(next.fields, field, field))
                ereport(ERROR, errcode(ERRCODE_CARDINALITY_VIOLATION),
                        errmsg("%s has different rows for one key and date", output_text(REGCLASSOID, change.source)),
                        errdetail("The key is %s and the date is %s.", output_text(RECORDOID, key),
                                  output_text(change.fields.type(date_field), change.fields.values[date_field])),
                        errhint("Use a view that chooses one of them, such as with DISTINCT ON."));
    }

    // A row of an existing history repeats what did not change then, which must not undo a change that came late.
    void apply(const Change &change) {
        const Fields &from = change.fields;
        for (int field = first_value_field, column = change.column; field < from.size(); ++field, ++column) {
            if (change.is_existing_history()) {
                if (from.agrees(existing_, field, column))
                    continue;
                existing_.values[column] = from.values[field];
                existing_.nulls[column] = from.nulls[field];
            }
            row_.values[column] = from.values[field];
            row_.nulls[column] = from.nulls[field];
        }
    }

    // A row ends at the next change, or where the existing history says that the key ended.
    void set_period(const Change &change, const Change *next) {
        const int64 end = existing_.nulls[valid_to] ? change.date : position_of(existing_.values[valid_to]);
        const bool ends_early = end > change.date && (next == nullptr || end < next->date);
        row_.values[valid_from] = change.fields.values[date_field];
        row_.nulls[valid_from] = false;
        row_.values[valid_to] =
            next != nullptr && !ends_early ? next->fields.values[date_field] : existing_.values[valid_to];
        row_.nulls[valid_to] = next == nullptr && !ends_early;
    }

    MemoryContext context_;
    TupleDesc result_;
    std::vector<TupleDesc> descriptors_;
    Fields row_{};
    Fields existing_{}; // the existing history's row that is in force
};

Datum history_rows(FunctionCallInfo fcinfo) {
    auto *result = reinterpret_cast<ReturnSetInfo *>(fcinfo->resultinfo);
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    FmgrInfo *site = fcinfo->flinfo;
    if (site->fn_extra == nullptr)
        site->fn_extra = pg::make_owned<HistoryWriter>(site->fn_mcxt, site->fn_mcxt, result->expectedDesc);
    ArrayType *changes = PG_GETARG_ARRAYTYPE_P(2);
    if (ARR_ELEMTYPE(changes) != RECORDOID)
        refuse_arguments();
    static_cast<HistoryWriter *>(site->fn_extra)
        ->write(PG_GETARG_DATUM(0), PG_GETARG_HEAPTUPLEHEADER(1), changes, result->setResult);
    PG_RETURN_VOID();
}

} // namespace
} // namespace jsonlake::history

JSONLAKE_SQL_FUNCTION(jsonlake_history_rows, jsonlake::history::history_rows)
