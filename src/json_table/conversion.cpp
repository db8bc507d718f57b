#include "json_table/conversion.hpp"

#include "pg/jsonb_datum.hpp"

namespace jsonlake::json_table {
namespace {

using json::Item;
using json::JsonbView;
using json::Kind;
using pg::OnBadData;

char *terminated(std::string_view text) {
    return pnstrdup(text.data(), text.size());
}

char *json_text(Datum jsonb) {
    return DatumGetCString(DirectFunctionCall1(jsonb_out, jsonb));
}

char *unquoted_text(const Item &scalar) {
    if (scalar.kind == Kind::String)
        return terminated(scalar.bytes());
    if (scalar.kind != Kind::Decimal)
        return json_text(pg::jsonb_datum(scalar));
    auto *text = static_cast<char *>(palloc0(json::max_decimal_text_bytes + 1));
    json::write_text(scalar.decimal(), text);
    return text;
}

Oid datetime_type(std::string_view iso_text) {
    const size_t first_colon = iso_text.find(':');
    if (first_colon == std::string_view::npos)
        return DATEOID;
    const bool zoned = iso_text.find_first_of("+-", first_colon) != std::string_view::npos;
    if (iso_text.find('T') == std::string_view::npos)
        return zoned ? TIMETZOID : TIMEOID;
    return zoned ? TIMESTAMPTZOID : TIMESTAMPOID;
}

// How the session prints a date or time.
char *session_text(std::string_view iso_text) {
    const Oid type = datetime_type(iso_text);
    Oid input = InvalidOid;
    Oid output = InvalidOid;
    Oid io_parameter = InvalidOid;
    bool is_varlena = false;
    getTypeInputInfo(type, &input, &io_parameter);
    getTypeOutputInfo(type, &output, &is_varlena);
    return OidOutputFunctionCall(output, OidInputFunctionCall(input, terminated(iso_text), io_parameter, -1));
}

} // namespace

void Conversion::prepare(Oid type, int32 typmod, bool is_exact) {
    is_exact_ = is_exact;
    typmod_ = typmod;
    base_type_ = getBaseTypeAndTypmod(type, &typmod_);
    is_json_ = type == JSONOID || type == JSONBOID;
    direct_ = direct_conversion(base_type_, is_exact);
    input_.prepare(base_type_, typmod_);
    if (type_is_array(base_type_) || type_is_rowtype(base_type_))
        populator_ = Populator::make(base_type_, typmod_);
    if (type != base_type_ && DomainHasConstraints(type))
        domain_ = pg::DomainCheck::make(type);
}

Converted Conversion::from_scalar(const Item &scalar, OnBadData on_bad_data) {
    if (scalar.kind == Kind::Null)
        return constrain(sql_null, on_bad_data);
    if (Datum value = 0; direct_(scalar, typmod_, value))
        return constrain(NullableDatum{value, false}, on_bad_data);
    if (is_exact_ && !is_of_type(scalar, base_type_))
        return std::nullopt;
    if (is_json_)
        return from_json(pg::jsonb_view(pg::jsonb_datum(scalar)), on_bad_data);
    // JSON_VALUE spells booleans as SQL does, except for a domain with constraints. So too dates and times.
    if (domain_ == nullptr && (scalar.kind == Kind::True || scalar.kind == Kind::False))
        return from_text(pstrdup(scalar.kind == Kind::True ? "t" : "f"), on_bad_data);
    return from_text(unquoted_text(scalar), on_bad_data);
}

Converted Conversion::from_datetime(const Item &string, OnBadData on_bad_data) {
    if (is_json_ || domain_ != nullptr)
        return from_scalar(string, on_bad_data);
    return from_text(session_text(string.bytes()), on_bad_data);
}

Converted Conversion::from_json(const JsonbView &value, OnBadData on_bad_data) {
    if (populator_ != nullptr)
        return constrain(populator_->populate(value, on_bad_data), on_bad_data);
    const Datum jsonb = pg::jsonb_datum(value);
    if (base_type_ == JSONBOID)
        return constrain(NullableDatum{jsonb, false}, on_bad_data);
    return from_text(json_text(jsonb), on_bad_data);
}

Converted Conversion::from_unquoted_json(const JsonbView &value, OnBadData on_bad_data) {
    return from_text(json::is_container(value.kind()) ? json_text(pg::jsonb_datum(value)) : unquoted_text(value.item()),
                     on_bad_data);
}

Converted Conversion::from_boolean(bool value, OnBadData on_bad_data) {
    if (base_type_ == BOOLOID || base_type_ == INT4OID)
        return constrain(NullableDatum{BoolGetDatum(value), false}, on_bad_data);
    return from_json(pg::jsonb_view(pg::jsonb_datum(Item::of(value ? Kind::True : Kind::False))), on_bad_data);
}

Converted Conversion::constrain(NullableDatum value, OnBadData on_bad_data) {
    return domain_ == nullptr || domain_->accepts(value, on_bad_data) ? Converted(value) : std::nullopt;
}

Converted Conversion::constrain(std::optional<Datum> value, OnBadData on_bad_data) {
    return value ? constrain(NullableDatum{*value, false}, on_bad_data) : std::nullopt;
}

Converted Conversion::from_text(char *text, OnBadData on_bad_data) {
    return constrain(input_.read(text, on_bad_data), on_bad_data);
}

} // namespace jsonlake::json_table
