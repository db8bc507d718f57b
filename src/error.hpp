// The exception of jsonlake's own code. pg::entry turns it into a PostgreSQL error.
#pragma once

#include <exception>
#include <string>
#include <string_view>
#include <utility>

namespace jsonlake {

// The conditions that code without PostgreSQL's headers raises.
namespace sqlstate {
constexpr std::string_view connection_failure = "08006";
constexpr std::string_view feature_not_supported = "0A000";
constexpr std::string_view data_exception = "22000";
constexpr std::string_view numeric_value_out_of_range = "22003";
constexpr std::string_view invalid_datetime_format = "22007";
constexpr std::string_view datetime_field_overflow = "22008";
constexpr std::string_view character_not_in_repertoire = "22021";
constexpr std::string_view invalid_parameter_value = "22023";
constexpr std::string_view invalid_text_representation = "22P02";
constexpr std::string_view untranslatable_character = "22P05";
constexpr std::string_view check_violation = "23514";
constexpr std::string_view invalid_authorization_specification = "28000";
constexpr std::string_view insufficient_privilege = "42501";
constexpr std::string_view wrong_object_type = "42809";
constexpr std::string_view program_limit_exceeded = "54000";
constexpr std::string_view query_canceled = "57014";
constexpr std::string_view io_error = "58030";
constexpr std::string_view undefined_file = "58P01";
constexpr std::string_view fdw_invalid_option_name = "HV00D";
constexpr std::string_view internal_error = "XX000";
constexpr std::string_view data_corrupted = "XX001";
} // namespace sqlstate

// The texts follow PostgreSQL's message style guide, and never hold a secret.
struct Error : std::exception {
    Error(std::string_view condition, std::string primary, std::string cause = {}, std::string remedy = {})
        : sqlstate(condition), message(std::move(primary)), detail(std::move(cause)), hint(std::move(remedy)) {}

    const char *what() const noexcept override { return message.c_str(); }

    std::string_view sqlstate;
    std::string message;
    std::string detail;
    std::string hint;
};

} // namespace jsonlake
