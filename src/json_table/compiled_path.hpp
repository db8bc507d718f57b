// Evaluates any jsonpath: a simple one by itself, and the rest through core's engine.
#pragma once

#include "pg/simple_path.hpp"
#include "pg/soft_input.hpp"

#include "json/jsonb_view.hpp"

namespace jsonlake::json_table {

// What paths may depend on besides their item.
struct Environment {
    Datum variables = 0; // a jsonb object, if there are any
    // Results must not depend on TimeZone or DateStyle: dates and times stay in ISO 8601, and an operation that needs
    // the time zone raises an error.
    bool immutable = false;
};

class CompiledPath {
public:
    // Both arguments must outlive it.
    CompiledPath(const JsonPath *path, const Environment &environment);

    const JsonPath *jsonpath() const { return path_; }
    const std::optional<json::Path> &steps() const { return steps_; }

    // Whether the strings that it selects stand for dates or times, which SQL prints otherwise than JSON does.
    bool selects_datetimes() const { return selects_datetimes_; }

    // These return nothing if the path fails. The list is in the current memory context.
    std::optional<std::span<const json::JsonbView>> select(const json::JsonbView &item,
                                                           pg::OnBadData on_bad_data) const;
    std::optional<bool> exists(const json::JsonbView &item, pg::OnBadData on_bad_data) const;

private:
    std::optional<Datum> call_engine(PGFunction function, Datum item, pg::OnBadData on_bad_data) const;
    std::optional<Datum> query_engine(const json::JsonbView &item, pg::OnBadData on_bad_data) const;

    const JsonPath *path_;
    const Environment &environment_;
    std::optional<json::Path> steps_;
    bool selects_datetimes_;
};

} // namespace jsonlake::json_table
