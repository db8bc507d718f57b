#include "json/tape.hpp"

#include "error.hpp"
#include "json/jsonb_writer.hpp"

#include <fmt/core.h>

#include "no_postgres.hpp"

namespace jsonlake::json {
namespace {

void write_child(JsonbWriter &parent, const TapeView &value, Bytes &out) {
    if (is_container(value.kind())) {
        write_jsonb(value, out);
        parent.end_container();
    } else {
        parent.add_scalar(value.item());
    }
}

} // namespace

TapeView TapeView::element(uint32_t index) const {
    const Item *element = item_ + 1;
    for (; index > 0; --index)
        element = after(element);
    return TapeView(element);
}

std::optional<TapeView> TapeView::member(std::string_view key) const {
    std::optional<TapeView> found;
    for_each_member([&](std::string_view candidate, const TapeView &value) {
        if (candidate == key)
            found = value;
    });
    return found;
}

void Tape::clear() {
    items_.clear();
    if (std::exchange(kept_bytes_, 0) > 0)
        kept_.release();
}

void Tape::add_jsonb(const JsonbView &value, int depth) {
    if (!is_container(value.kind())) {
        const auto decimal = value.kind() == Kind::Numeric ? to_decimal(value.bytes().data()) : std::nullopt;
        return add(decimal ? Item::of(*decimal) : value.item());
    }
    const size_t position = open(value.kind(), depth);
    if (value.kind() == Kind::Array)
        value.for_each_element([&](const JsonbView &element) { add_jsonb(element, depth + 1); });
    else
        value.for_each_member([&](std::string_view key, const JsonbView &member) {
            add_string(key);
            add_jsonb(member, depth + 1);
        });
    close(position, value.size());
}

std::string_view Tape::keep(std::string_view bytes) {
    auto *copy = static_cast<char *>(kept_.allocate(bytes.size() + 1, alignof(uint32_t)));
    std::copy(bytes.begin(), bytes.end(), copy);
    kept_bytes_ += bytes.size() + 1;
    return {copy, bytes.size()};
}

size_t Tape::jsonb_size_bound(size_t text_bytes) const {
    constexpr size_t entry_and_padding_bytes = 2 * jsonb_format::word_bytes;
    return text_bytes + kept_bytes_ + size() * (entry_and_padding_bytes + max_decimal_numeric_bytes);
}

void Tape::throw_too_deep() {
    throw Error(sqlstate::program_limit_exceeded, "document is nested too deeply",
                fmt::format("The limit is {} levels.", max_depth));
}

void write_jsonb(const TapeView &value, Bytes &out) {
    if (value.kind() == Kind::Object) {
        std::vector<TapeMember> members;
        members.reserve(value.size());
        value.for_each_member([&](std::string_view key, const TapeView &member) { members.push_back({key, member}); });
        write_jsonb_object(members, out);
    } else if (value.kind() == Kind::Array) {
        JsonbWriter array(out, Kind::Array, value.size());
        value.for_each_element([&](const TapeView &element) { write_child(array, element, out); });
    } else {
        JsonbWriter::scalar_root(out).add_scalar(value.item());
    }
}

void write_jsonb_object(std::vector<TapeMember> &members, Bytes &out) {
    // Of equal keys, the latest on the tape sorts first and so is the one kept.
    std::sort(members.begin(), members.end(), [](const TapeMember &a, const TapeMember &b) {
        return a.key != b.key ? key_less(a.key, b.key) : &a.value.item() > &b.value.item();
    });
    const auto same_key = [](const TapeMember &a, const TapeMember &b) { return a.key == b.key; };
    members.erase(std::unique(members.begin(), members.end(), same_key), members.end());

    JsonbWriter object(out, Kind::Object, static_cast<uint32_t>(members.size()));
    for (const TapeMember &member : members)
        object.add_string(member.key);
    for (const TapeMember &member : members)
        write_child(object, member.value, out);
}

} // namespace jsonlake::json
