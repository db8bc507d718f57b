#include "guide/maps.hpp"

#include <bitset>
#include <span>

namespace jsonlake::guide {
namespace {

// With fewer keys, a column for each does no harm.
constexpr size_t min_keys = 20;
constexpr size_t max_container_fields = 100;
constexpr size_t max_rare_fields = 1'000;
constexpr size_t max_fields = 10'000;

// Numbers, dates, addresses and hexadecimal ids.
bool looks_like_data(std::string_view key) {
    constexpr size_t min_hex_length = 16;
    return key.find_first_of("0123456789") == 0 ||
           (key.size() >= min_hex_length && key.find_first_not_of("0123456789abcdefABCDEF-") == std::string_view::npos);
}

// Apart from null.
std::bitset<type_count> types_of(std::span<Path *const> members) {
    std::bitset<type_count> types;
    for (const Path *member : members)
        for (size_t type = 0; type < type_count; ++type)
            types[type] = types[type] || member->tallies[type].values > 0;
    return types.reset(static_cast<size_t>(Type::Null));
}

} // namespace

std::optional<std::vector<const Path *>> fields_of_map(const Path &path) {
    const size_t keys = path.members.size();
    if (keys < min_keys)
        return std::nullopt;

    int64 values = 0;
    size_t data_keys = 0;
    for (const Path *member : path.members) {
        values += member->values();
        data_keys += looks_like_data(member->key) ? 1 : 0;
    }
    const int64 objects = path.of(Type::Object).values;
    const bool is_sparse = values * 10 < objects * static_cast<int64>(keys);
    const bool has_data_keys = data_keys * 2 > keys;

    std::vector<const Path *> fields;
    for (const Path *member : path.members)
        if ((is_sparse || has_data_keys) && member->values() * 2 > objects && !looks_like_data(member->key))
            fields.push_back(member);

    const std::bitset<type_count> types = types_of(path.members);
    const bool has_one_type = types.count() <= 1;
    // A few objects cannot be sparse, but each of their keys would bring its own columns and views.
    const bool has_many_containers =
        keys > max_container_fields && has_one_type &&
        (types[static_cast<size_t>(Type::Object)] || types[static_cast<size_t>(Type::Array)]);

    const bool is_map = has_data_keys || has_many_containers || keys > max_fields ||
                        (is_sparse && (keys > max_rare_fields || (fields.empty() && has_one_type)));
    return is_map ? std::optional(std::move(fields)) : std::nullopt;
}

} // namespace jsonlake::guide
