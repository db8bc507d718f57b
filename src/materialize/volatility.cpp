#include "materialize/volatility.hpp"

#include "pg/catalog.hpp"
#include "pg/sql.hpp"
#include "pg/tree.hpp"

#include <algorithm>
#include <array>

extern "C" {
#include "catalog/pg_proc.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::materialize {
namespace {

// These are only stable because of settings, which a refresh fixes.
bool depends_only_on_settings(Oid function) {
    constexpr auto names = std::to_array<std::string_view>({"array_to_json",
                                                            "array_to_string",
                                                            "concat",
                                                            "concat_ws",
                                                            "convert_from",
                                                            "convert_to",
                                                            "date",
                                                            "date_add",
                                                            "date_part",
                                                            "date_subtract",
                                                            "date_trunc",
                                                            "extract",
                                                            "format",
                                                            "generate_series",
                                                            "json_build_array",
                                                            "json_build_object",
                                                            "json_populate_record",
                                                            "json_populate_recordset",
                                                            "json_to_record",
                                                            "json_to_recordset",
                                                            "jsonb_build_array",
                                                            "jsonb_build_object",
                                                            "jsonb_populate_record",
                                                            "jsonb_populate_recordset",
                                                            "jsonb_to_record",
                                                            "jsonb_to_recordset",
                                                            "length",
                                                            "make_timestamptz",
                                                            "money",
                                                            "numeric",
                                                            "overlaps",
                                                            "quote_literal",
                                                            "quote_nullable",
                                                            "row_to_json",
                                                            "time",
                                                            "timestamp",
                                                            "timestamptz",
                                                            "to_char",
                                                            "to_date",
                                                            "to_json",
                                                            "to_jsonb",
                                                            "to_number",
                                                            "to_timestamp"});
    const std::string_view name = get_func_name(function);
    if (function >= FirstNormalObjectId)
        return pg::is_own_function(function, "jsonlake_json_table") ||
               pg::is_own_function(function, "jsonlake_json_value_typed");
    return std::ranges::find(names, name) != names.end() || name.ends_with("_tz");
}

bool may_change(Oid function) {
    return func_volatile(function) != PROVOLATILE_IMMUTABLE && !depends_only_on_settings(function);
}

// Core's stable operators also depend only on the settings that a refresh fixes, but for those of text search.
bool may_change_as_operator(Oid function) {
    return function >= FirstNormalObjectId ? may_change(function)
                                           : function == F_TS_MATCH_TT || function == F_TS_MATCH_TQ;
}

const char *name_if_changing(Node *node) {
    if (IsA(node, SQLValueFunction))
        return "a function such as CURRENT_DATE";
    // The input and output functions of dates and the like are stable.
    if (IsA(node, CoerceViaIO))
        return nullptr;
    struct Search {
        bool (*test)(Oid);
        Oid function;
    } search{IsA(node, FuncExpr) ? may_change : may_change_as_operator, InvalidOid};
    const auto check = [](Oid function, void *state) {
        auto &own = *static_cast<Search *>(state);
        own.function = function;
        return own.test(function);
    };
    return check_functions_in_node(node, check, &search) ? psprintf("%s()", get_func_name(search.function)) : nullptr;
}

} // namespace

const char *find_changing(Node *expression) {
    const char *name = nullptr;
    pg::any_node(expression, [&](Node *part) { return (name = name_if_changing(part)) != nullptr; });
    return name;
}

void fix_settings(const LocalSettings &local) {
    const auto settings = std::to_array<std::pair<const char *, const char *>>({
        {"TimeZone", NameStr(local.time_zone)},
        {"timezone_abbreviations", "Default"},
        {"DateStyle", NameStr(local.date_style)},
        {"IntervalStyle", "postgres"},
        {"extra_float_digits", "1"},
        {"bytea_output", "hex"},
        {"array_nulls", "on"},
        {"quote_all_identifiers", "off"},
        {"xmlbinary", "base64"},
        {"xmloption", "content"},
        {"lc_monetary", "C"},
        {"lc_numeric", "C"},
        {"lc_time", "C"},
        {"jit", "off"},
        {"row_security", "on"},
        {"session_replication_role", "origin"},
        {"jsonlake.column_scan", "on"},
    });
    for (const auto &[name, value] : settings)
        if (strcmp(GetConfigOption(name, false, false), value) != 0)
            pg::set_locally(name, value);
}

} // namespace jsonlake::materialize
