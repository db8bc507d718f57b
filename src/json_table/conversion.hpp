// Converts JSON values to one SQL type, by the rules of JSON_VALUE and JSON_QUERY.
#pragma once

#include "json_table/direct_conversion.hpp"
#include "json_table/populator.hpp"

namespace jsonlake::json_table {

constexpr NullableDatum sql_null{0, true};

// A conversion returns nothing for a value that the type rejects.
using Converted = std::optional<NullableDatum>;

class Conversion {
public:
    // Its state lives in the current memory context. If `is_exact`, from_scalar rejects what is not is_of_type().
    void prepare(Oid type, int32 typmod, bool is_exact);

    // Whether values may raise errors even with OnBadData::Return: the type runs code that is not core's.
    bool runs_foreign_code() const { return domain_ != nullptr || input_.recovery() != pg::Recovery::Unwind; }

    // The usual case of from_scalar, apart so that it can be inlined.
    bool convert_directly(const json::Item &scalar, Datum &value) const {
        return domain_ == nullptr && direct_(scalar, typmod_, value);
    }

    // As JSON_VALUE does.
    Converted from_scalar(const json::Item &scalar, pg::OnBadData on_bad_data);
    // The same, for the JSON form of a date or time that a path has computed.
    Converted from_datetime(const json::Item &string, pg::OnBadData on_bad_data);
    // As JSON_QUERY does, with KEEP QUOTES and with OMIT QUOTES.
    Converted from_json(const json::JsonbView &value, pg::OnBadData on_bad_data);
    Converted from_unquoted_json(const json::JsonbView &value, pg::OnBadData on_bad_data);
    // As JSON_EXISTS does.
    Converted from_boolean(bool value, pg::OnBadData on_bad_data);
    // Applies the constraints of a domain to a value of its base type.
    Converted constrain(NullableDatum value, pg::OnBadData on_bad_data);

private:
    Converted from_text(char *text, pg::OnBadData on_bad_data);
    Converted constrain(std::optional<Datum> value, pg::OnBadData on_bad_data);

    Oid base_type_ = InvalidOid;
    int32 typmod_ = -1;
    bool is_json_ = false; // json or jsonb itself, not a domain over it
    bool is_exact_ = false;
    DirectConversion direct_ = nullptr;
    pg::SoftInput input_;
    Populator *populator_ = nullptr;    // for arrays and composites
    pg::DomainCheck *domain_ = nullptr; // for domains that have constraints
};

} // namespace jsonlake::json_table
