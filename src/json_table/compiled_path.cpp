#include "json_table/compiled_path.hpp"

#include "pg/jsonb_datum.hpp"

#include <memory>

namespace jsonlake::json_table {
namespace {

using json::JsonbView;
using pg::OnBadData;

// A growing list in the current memory context.
class ItemList {
public:
    void operator()(const JsonbView &item) {
        CHECK_FOR_INTERRUPTS();
        if (size_ == capacity_)
            grow();
        std::construct_at(items_ + size_++, item);
    }

    std::span<const JsonbView> items() const { return {items_, size_}; }

private:
    void grow() {
        constexpr size_t first_capacity = 16;
        capacity_ = std::max(capacity_ * 2, first_capacity);
        const size_t bytes = capacity_ * sizeof(JsonbView);
        items_ = static_cast<JsonbView *>(items_ == nullptr ? palloc(bytes) : repalloc_huge(items_, bytes));
    }

    JsonbView *items_ = nullptr;
    size_t size_ = 0;
    size_t capacity_ = 0;
};

bool ends_in_datetime(const JsonPath *path) {
    JsonPathItem item;
    jspInit(&item, const_cast<JsonPath *>(path));
    bool datetime = false;
    for (JsonPathItem next; jspGetNext(&item, &next); item = next) {
        switch (next.type) {
        case jpiDatetime:
#if PG_VERSION_NUM >= 170000
        case jpiDate:
        case jpiTime:
        case jpiTimeTz:
        case jpiTimestamp:
        case jpiTimestampTz:
#endif
            datetime = true;
            break;
        case jpiFilter:
        case jpiAnyArray:
        case jpiIndexArray:
        case jpiAny:
            break; // these pass a scalar on
        default:
            datetime = false;
        }
    }
    return datetime;
}

Datum no_variables() {
    static constexpr uint32 empty_object = JB_FOBJECT;
    return pg::varlena_datum({reinterpret_cast<const char *>(&empty_object), sizeof empty_object});
}

} // namespace

CompiledPath::CompiledPath(const JsonPath *path, const Environment &environment)
    : path_(path), environment_(environment), steps_(pg::simple_path(path)),
      selects_datetimes_(!environment.immutable && ends_in_datetime(path)) {}

std::optional<std::span<const JsonbView>> CompiledPath::select(const JsonbView &item, OnBadData on_bad_data) const {
    if (steps_) {
        ItemList selected;
        if (json::follow(item, *steps_, selected))
            return selected.items();
        if (on_bad_data == OnBadData::Return)
            return std::nullopt;
        // The engine fails too, and words the error.
    }
    const std::optional<Datum> array = query_engine(item, on_bad_data);
    if (!array)
        return std::nullopt;
    ItemList selected;
    pg::jsonb_view(*array).for_each_element(selected);
    return selected.items();
}

std::optional<bool> CompiledPath::exists(const JsonbView &item, OnBadData on_bad_data) const {
    if (steps_) {
        const auto items = select(item, on_bad_data);
        return items ? std::optional(!items->empty()) : std::nullopt;
    }
    const std::optional<Datum> found = call_engine(environment_.immutable ? jsonb_path_exists : jsonb_path_exists_tz,
                                                   pg::jsonb_datum(item), on_bad_data);
    return found ? std::optional(DatumGetBool(*found)) : std::nullopt;
}

// Calls one of the jsonb_path functions. Returns nothing for SQL's NULL.
std::optional<Datum> CompiledPath::call_engine(PGFunction function, Datum item, OnBadData on_bad_data) const {
    LOCAL_FCINFO(call, 4);
    InitFunctionCallInfoData(*call, nullptr, 4, InvalidOid, nullptr, nullptr);
    NullableDatum *arguments = call->args;
    arguments[0] = {item, false};
    arguments[1] = {PointerGetDatum(path_), false};
    arguments[2] = {environment_.variables != 0 ? environment_.variables : no_variables(), false};
    arguments[3] = {BoolGetDatum(on_bad_data == OnBadData::Return), false};
    const Datum result = function(call);
    return call->isnull ? std::nullopt : std::optional(result);
}

// In silent mode the engine returns what it found before an error, and does not say that there was one.
std::optional<Datum> CompiledPath::query_engine(const JsonbView &item, OnBadData on_bad_data) const {
    const PGFunction query = environment_.immutable ? jsonb_path_query_array : jsonb_path_query_array_tz;
    const Datum document = pg::jsonb_datum(item);
    std::optional<Datum> array;
    const auto run = [&] { array = call_engine(query, document, OnBadData::Raise); };

    if (on_bad_data == OnBadData::Raise) {
        run();
        return array;
    }
    if (!pg::attempt(pg::Recovery::Unwind, run))
        call_engine(query, document, OnBadData::Return); // raises the errors that ON ERROR does not cover
    return array;
}

} // namespace jsonlake::json_table
