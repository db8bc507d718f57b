#include "pg/simple_path.hpp"

#include "error.hpp"
#include "pg/guard.hpp"

#include <fmt/core.h>

namespace jsonlake::pg {
namespace {

// json::follow recurses for each step, and cannot check the stack's depth.
constexpr size_t max_steps = 100;

std::optional<int32_t> constant_index(JsonPathItem &subscripts) {
    JsonPathItem from;
    JsonPathItem to;
    if (subscripts.content.array.nelems != 1 || jspGetArraySubscript(&subscripts, &from, &to, 0) || jspHasNext(&from))
        return std::nullopt;
    if (from.type == jpiLast)
        return -1;
    if (from.type != jpiNumeric)
        return std::nullopt;

    // In a jsonpath a negative index is out of bounds, while in a Step it counts from the end.
    const auto index = json::to_decimal(reinterpret_cast<const char *>(jspGetNumeric(&from)));
    if (!index || index->scale != 0 || index->units < 0 || index->units > INT32_MAX)
        return std::nullopt;
    return static_cast<int32_t>(index->units);
}

std::optional<json::Step> simple_step(JsonPathItem &item, json::Step::Mode mode) {
    using Selector = json::Step::Selector;
    if (item.type == jpiKey)
        return json::Step{.selector = Selector::Member, .mode = mode, .key = jspGetString(&item, nullptr)};
    if (item.type == jpiAnyArray)
        return json::Step{.selector = Selector::AllElements, .mode = mode};
    if (item.type == jpiIndexArray)
        if (const auto index = constant_index(item))
            return json::Step{.selector = Selector::Element, .mode = mode, .index = *index};
    return std::nullopt;
}

} // namespace

std::optional<json::Path> simple_path(const JsonPath *path) {
    JsonPathItem item;
    jspInit(&item, const_cast<JsonPath *>(path));
    if (item.type != jpiRoot)
        return std::nullopt;

    const auto mode = (path->header & JSONPATH_LAX) != 0 ? json::Step::Mode::Lax : json::Step::Mode::Strict;
    json::Path steps;
    for (JsonPathItem next; jspGetNext(&item, &next); item = next) {
        std::optional<json::Step> step = simple_step(next, mode);
        if (!step || steps.size() == max_steps)
            return std::nullopt;
        steps.push_back(std::move(*step));
    }
    return steps;
}

json::Path leading_members(const JsonPath *path) {
    const std::string_view text =
        call([&] { return DatumGetCString(DirectFunctionCall1(jsonpath_out, PointerGetDatum(path))); });
    JsonPathItem item;
    jspInit(&item, const_cast<JsonPath *>(path));
    // A filter may go back to the root, and the ids that keyvalue() gives are offsets from there.
    if (item.type != jpiRoot || std::ranges::count(text, '$') > 1 || text.find("keyvalue") != std::string_view::npos)
        return {};

    json::Path steps;
    for (JsonPathItem next; steps.size() < max_steps && jspGetNext(&item, &next) && next.type == jpiKey; item = next)
        steps.push_back({json::Step::Selector::Member, json::Step::Mode::Operator, jspGetString(&next, nullptr)});
    return steps;
}

json::Path require_simple_path(const JsonPath *path, std::string_view argument) {
    std::optional<json::Path> steps = simple_path(path);
    if (!steps)
        throw Error(sqlstate::invalid_parameter_value, fmt::format("{} must be a simple path", argument),
                    "Only members, constant subscripts and [*] are allowed.");
    return std::move(*steps);
}

} // namespace jsonlake::pg
