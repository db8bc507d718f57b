#include "json_table/column.hpp"

#include "pg/jsonb_datum.hpp"

#include <algorithm>

namespace jsonlake::json_table {
namespace {

using json::JsonbView;
using pg::OnBadData;

constexpr Environment session_environment{};
constexpr Environment immutable_environment{.immutable = true};

ColumnSpec value_spec(MemoryContext context, const JsonPath *path, Oid type, int32 typmod) {
    void *copy = std::memcpy(MemoryContextAlloc(context, VARSIZE(path)), path, VARSIZE(path));
    return {.kind = ColumnKind::Value, .type = type, .typmod = typmod, .path = static_cast<JsonPath *>(copy)};
}

} // namespace

Column *Column::make(MemoryContext context, const ColumnSpec &spec, const Environment &environment) {
    if (get_typtype(spec.type) == TYPTYPE_PSEUDO)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot convert JSON to pseudo-type %s", format_type_be(spec.type)));

    auto *column = pg::make_owned<Column>(context, spec, environment);
    MemoryContext caller_context = MemoryContextSwitchTo(context);
    column->conversion_.prepare(spec.type, spec.typmod, column->refuses_mismatch());
    MemoryContextSwitchTo(caller_context);
    return column;
}

Column *Column::make_value(MemoryContext context, const JsonPath *path, Oid type, int32 typmod) {
    return make(context, value_spec(context, path, type, typmod), session_environment);
}

Column *Column::make_text_value(MemoryContext context, const JsonPath *path) {
    return make(context, value_spec(context, path, TEXTOID, -1), immutable_environment);
}

Column::Column(const ColumnSpec &spec, const Environment &environment)
    : spec_(spec), on_bad_data_(spec.on_error.raises ? OnBadData::Raise : OnBadData::Return) {
    if (spec.path != nullptr)
        path_.emplace(spec.path, environment);
}

bool Column::can_raise_unread() const {
    if (spec_.kind == ColumnKind::Ordinality)
        return spec_.type != INT4OID && spec_.type != INT8OID && spec_.type != NUMERICOID;
    return simple_path() == nullptr || conversion_.runs_foreign_code() || spec_.on_empty.raises ||
           spec_.on_error.raises || needs_conversion(spec_.on_empty) || needs_conversion(spec_.on_error);
}

bool Column::is_null_without_item() const {
    const auto is_null = [](const Behavior &behavior) { return !behavior.raises && behavior.value == nullptr; };
    const auto suits = [&](const json::Step &step) {
        const bool may_fail = step.mode == json::Step::Mode::Strict;
        const bool may_repeat = step.selector == json::Step::Selector::AllElements;
        if (may_repeat && spec_.mismatch == Mismatch::OfAny)
            return false;
        return (!may_fail && !may_repeat) || is_null(spec_.on_error);
    };
    return is_null(spec_.on_empty) && std::ranges::all_of(*simple_path(), suits);
}

NullableDatum Column::from_ordinal(int64 ordinal) {
    return conversion_.from_scalar(json::Item::of(json::Decimal{ordinal, 0}), OnBadData::Raise).value_or(sql_null);
}

NullableDatum Column::from_unusual_scalar(const json::Item &scalar) {
    if (spec_.kind == ColumnKind::Value) {
        const bool is_truth = scalar.kind == json::Kind::True || scalar.kind == json::Kind::False;
        return or_mismatch(is_truth && spec_.truth_as_word ? convert_truth(scalar.kind == json::Kind::True)
                                                           : conversion_.from_scalar(scalar, on_bad_data_),
                           scalar);
    }
    if (spec_.kind == ColumnKind::Exists)
        return or_on_error(convert_truth(true));
    const JsonbView item = pg::jsonb_view(pg::jsonb_datum(scalar));
    return from_items({&item, 1});
}

NullableDatum Column::from_items(std::span<const JsonbView> items) {
    if (spec_.kind == ColumnKind::Exists)
        return or_on_error(convert_truth(!items.empty()));
    if (items.empty())
        return on_empty();
    if (spec_.wrapper == Wrapper::Unconditional || (spec_.wrapper == Wrapper::Conditional && items.size() > 1))
        return or_on_error(convert_json(pg::jsonb_view(pg::jsonb_array_datum(items))));
    if (items.size() > 1)
        return on_many_items();

    const JsonbView &item = items.front();
    if (spec_.kind == ColumnKind::Query)
        return or_on_error(convert_json(item));
    if (json::is_container(item.kind()))
        return on_container();
    if (path_ && path_->selects_datetimes())
        return or_mismatch(conversion_.from_datetime(item.item(), on_bad_data_), item.item());
    return from_scalar(item.item());
}

NullableDatum Column::evaluate_from(const JsonbView &row_item, const JsonbView &reached, size_t steps_taken) {
    if (!path_)
        elog(ERROR, "ordinality column has no path");

    // Most paths select one item or none, and need no list.
    if (const json::Path *steps = simple_path()) {
        JsonbView item = reached;
        size_t count = 0;
        const bool succeeded =
            json::follow(reached, std::span(*steps).subspan(steps_taken), [&](const JsonbView &next) {
                item = next;
                ++count;
            });
        if (succeeded && count <= 1)
            return from_items({&item, count});
    }

    if (spec_.kind == ColumnKind::Exists) {
        const std::optional<bool> found = path_->exists(row_item, on_bad_data_);
        return or_on_error(found ? convert_truth(*found) : std::nullopt);
    }
    const auto items = path_->select(row_item, on_bad_data_);
    return items ? from_items(*items) : or_on_error(std::nullopt);
}

Converted Column::convert_truth(bool truth) {
    if (spec_.truth_as_number)
        return conversion_.from_scalar(json::Item::of(json::Decimal{truth ? 1 : 0, 0}), on_bad_data_);
    return conversion_.from_boolean(truth, on_bad_data_);
}

Converted Column::convert_json(const JsonbView &value) {
    return spec_.omit_quotes || spec_.kind == ColumnKind::Value ? conversion_.from_unquoted_json(value, on_bad_data_)
                                                                : conversion_.from_json(value, on_bad_data_);
}

// With ERROR ON ERROR, whatever failed has raised its own error by now.
NullableDatum Column::or_on_error(Converted value) {
    return value ? *value : substitute(spec_.on_error, "ON ERROR");
}

NullableDatum Column::or_mismatch(Converted value, const json::Item &scalar) {
    if (!value && refuses_mismatch())
        raise_mismatch(
            psprintf("The value is %s.", DatumGetCString(DirectFunctionCall1(jsonb_out, pg::jsonb_datum(scalar)))));
    return or_on_error(value);
}

void Column::raise_mismatch(const char *detail) const {
    ereport(
        ERROR, errcode(ERRCODE_SQL_JSON_ITEM_CANNOT_BE_CAST_TO_TARGET_TYPE),
        errmsg("JSON value%s does not fit type %s", of_column(), format_type_with_typemod(spec_.type, spec_.typmod)),
        errdetail_internal("%s", detail), errhint("Give the column another type, or remove its ERROR ON MISMATCH."));
    pg_unreachable();
}

NullableDatum Column::on_empty() {
    if (spec_.on_empty.raises)
        ereport(ERROR, errcode(ERRCODE_NO_SQL_JSON_ITEM), errmsg("JSON path%s selects no item", of_column()));
    return substitute(spec_.on_empty, "ON EMPTY");
}

NullableDatum Column::on_many_items() {
    if (spec_.mismatch == Mismatch::OfAny)
        raise_mismatch("The path selects more than one item.");
    if (spec_.on_error.raises)
        ereport(ERROR, errcode(ERRCODE_MORE_THAN_ONE_SQL_JSON_ITEM),
                errmsg("JSON path%s selects more than one item", of_column()),
                errhint("Use WITH WRAPPER to collect the items in an array."));
    return or_on_error(std::nullopt);
}

NullableDatum Column::on_container() {
    if (spec_.mismatch == Mismatch::OfAny)
        raise_mismatch("The value is an array or object.");
    if (spec_.on_error.raises)
        ereport(ERROR, errcode(ERRCODE_SQL_JSON_SCALAR_REQUIRED),
                errmsg("JSON path%s selects an array or object", of_column()),
                errhint("Use type jsonb or FORMAT JSON for values that are not scalars."));
    return or_on_error(std::nullopt);
}

NullableDatum Column::substitute(const Behavior &behavior, const char *clause) {
    Converted value;
    if (behavior.value == nullptr)
        value = conversion_.constrain(sql_null, on_bad_data_);
    else if (needs_conversion(behavior))
        value = convert_json(pg::jsonb_view(behavior.value->constvalue));
    else
        value =
            conversion_.constrain(NullableDatum{behavior.value->constvalue, behavior.value->constisnull}, on_bad_data_);

    if (!value)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("%s value%s is not valid for type %s", clause, of_column(),
                       format_type_with_typemod(spec_.type, spec_.typmod)));
    return *value;
}

bool Column::needs_conversion(const Behavior &behavior) const {
    const Const *value = behavior.value;
    return value != nullptr && !value->constisnull && value->consttype == JSONBOID && spec_.type != JSONBOID;
}

const char *Column::of_column() const {
    return spec_.name == nullptr ? "" : psprintf(" of column \"%s\"", spec_.name);
}

} // namespace jsonlake::json_table
