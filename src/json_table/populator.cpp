#include "json_table/populator.hpp"

#include "pg/jsonb_datum.hpp"
#include "pg/list.hpp"

#if PG_VERSION_NUM >= 170000
extern "C" {
#include "nodes/miscnodes.h"
#include "utils/jsonfuncs.h"
}
#endif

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

Populator *Populator::make(Oid type, int32 typmod) {
    Populator *populator = pg::allocate_array<Populator>(1).data();
    populator->type_ = type;
    populator->recovery_ = pg::input_recovery(type);
    populator->field_ = RecordField::make(type, typmod);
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

    Datum result = 0;
    const auto run = [&] { result = field_->convert(value).value; };
    if (on_bad_data == pg::OnBadData::Raise)
        run();
    else if (!pg::attempt(recovery_, run))
        return std::nullopt;
    return result;
}

#endif

} // namespace jsonlake::json_table
