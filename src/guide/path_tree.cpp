#include "guide/path_tree.hpp"

#include "error.hpp"
#include "guide/maps.hpp"
#include "pg/guard.hpp"

#include <fmt/core.h>

extern "C" {
#include "utils/json.h"
}

namespace jsonlake::guide {
namespace {

using json::JsonbView;
using json::Kind;

constexpr size_t first_look = 16'000;
constexpr size_t max_paths = 250'000;

bool is_plain_key(std::string_view key) {
    const auto is_digit = [](char byte) { return byte >= '0' && byte <= '9'; };
    const auto is_plain = [&](char byte) {
        return is_digit(byte) || byte == '_' || ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z');
    };
    return !key.empty() && !is_digit(key.front()) && std::ranges::all_of(key, is_plain);
}

} // namespace

std::string quoted_string(std::string_view text) {
    const std::string terminated(text);
    StringInfoData quoted;
    pg::call([&] {
        initStringInfo(&quoted);
        escape_json(&quoted, terminated.c_str());
    });
    std::string result(quoted.data, quoted.len);
    pfree(quoted.data);
    return result;
}

std::string member_step(std::string_view key) {
    return "." + (is_plain_key(key) ? std::string(key) : quoted_string(key));
}

PathTree::PathTree(Layout &layout, bool detects_maps)
    : layout_(layout), detects_maps_(detects_maps), next_look_(first_look) {
    add_path("$");
}

Path &PathTree::add_path(std::string text) {
    if (paths_.size() == next_look_) {
        next_look_ = std::min(2 * next_look_, max_paths);
        look_for_maps();
    }
    if (paths_.size() == max_paths)
        throw Error(sqlstate::program_limit_exceeded, fmt::format("the documents have more than {} paths", max_paths),
                    {}, "Name the objects whose keys are data, as in maps => ARRAY['$.labels.*'].");
    Path &path = paths_.emplace_back();
    path.is_map = layout_.contains(text + ".*");
    path.text = std::move(text);
    return path;
}

Path &PathTree::member(Path &object, std::string_view key) {
    if (const auto found = object.members_by_key.find(key); found != object.members_by_key.end())
        return *found->second;
    std::string text = object.text + member_step(key);
    if (object.is_map && !layout_.contains(text))
        return *(object.entries = object.entries != nullptr ? object.entries : &add_path(object.text + ".*"));

    Path &path = add_path(std::move(text));
    path.key = key;
    object.members_by_key.emplace(path.key, &path);
    return *object.members.emplace_back(&path);
}

Path &PathTree::elements(Path &array) {
    if (array.elements == nullptr)
        array.elements = &add_path(array.text + "[*]");
    return *array.elements;
}

void PathTree::add(Path &path, const JsonbView &value, Document document) {
    const Kind kind = value.kind();
    Tally &tally = path.of(type_of(kind));
    ++tally.values;
    if (std::exchange(tally.last_document, document.serial) != document.serial) {
        ++tally.documents;
        tally.days.add({document.day, document.day});
    }

    if (kind == Kind::Numeric) {
        path.numbers.add(value.item());
    } else if (kind == Kind::String) {
        tally.lengths.add(static_cast<uint32>(value.bytes().size()));
        path.strings.add(value.bytes());
    } else if (json::is_container(kind)) {
        if (stack_is_too_deep())
            pg::call(check_stack_depth);
        pg::check_interrupts();
        if (kind == Kind::Object)
            return add_members(path, value, document);
        tally.lengths.add(value.size());
        value.for_each_element([&](const JsonbView &element) { add(elements(path), element, document); });
    }
}

void PathTree::add_members(Path &path, const JsonbView &object, Document document) {
    object.for_each_member(
        [&](std::string_view key, const JsonbView &value) { add(member(path, key), value, document); });
}

// What lies within a new map is judged in the next reading, when its entries are one path.
void PathTree::look_for_maps() {
    if (!detects_maps_)
        return;
    const size_t known = layout_.size();
    for (std::vector<const Path *> left{&root()}; !left.empty();) {
        const Path &path = *left.back();
        left.pop_back();
        if (const auto fields = path.is_map ? std::nullopt : fields_of_map(path)) {
            layout_.insert(path.text + ".*");
            for (const Path *field : *fields)
                layout_.insert(field->text);
        } else {
            path.for_each_child([&left](const Path &child) { left.push_back(&child); });
        }
    }
    if (layout_.size() > known)
        throw MapsFound();
}

void PathTree::finish() {
    look_for_maps();
    for (Path &path : paths_)
        std::ranges::sort(path.members, {}, &Path::key);
}

void PathTree::require_maps(Layout named) const {
    for (const Path &path : paths_) {
        if (!path.is_map || !path.has(Type::Object))
            continue;
        named.erase(path.text + ".*");
        for (const Path *member : path.members)
            named.erase(member->text);
    }
    if (!named.empty())
        throw Error(sqlstate::invalid_parameter_value,
                    fmt::format("path \"{}\" in maps matches no map or key of a map", *named.begin()), {},
                    "Write the path of an object as jsonlake.data_guide does, and add \".*\".");
}

} // namespace jsonlake::guide
