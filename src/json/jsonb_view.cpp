#include "json/jsonb_view.hpp"

#include "no_postgres.hpp"

namespace jsonlake::json {

using namespace jsonb_format;

namespace {

Kind container_kind(const char *container) {
    return (load<uint32_t>(container) & object_flag) != 0 ? Kind::Object : Kind::Array;
}

bool is_sound_numeric(std::string_view numeric) {
    constexpr size_t min_bytes = 6;
    return numeric.size() >= min_bytes && load<uint32_t>(numeric.data()) == numeric.size() << 2;
}

} // namespace

bool JsonbView::is_sound(std::string_view root, int max_depth) {
    if (root.size() < word_bytes || max_depth < 0)
        return false;
    const auto header = load<uint32_t>(root.data());
    const size_t count = header & count_mask;
    const size_t entries = (header & object_flag) != 0 ? 2 * count : count;
    if (entries >= root.size() / word_bytes || ((header & scalar_flag) != 0 && entries != 1))
        return false;

    const std::string_view values = root.substr((entries + 1) * word_bytes);
    size_t end = 0;
    for (size_t i = 1; i <= entries; ++i) {
        const auto entry = load<uint32_t>(root.data() + i * word_bytes);
        const uint32_t type = entry & type_mask;
        const size_t start = type == numeric_type || type == container_type ? align(end) : end;
        end = (entry & length_mask) + ((entry & has_offset) != 0 ? 0 : end);
        if (start > end || end > values.size())
            return false;
        const std::string_view value = values.substr(start, end - start);
        if ((type == container_type && !is_sound(value, max_depth - 1)) ||
            (type == numeric_type && !is_sound_numeric(value)))
            return false;
    }
    return true;
}

JsonbView::JsonbView(std::string_view root) : bytes_(root), kind_(container_kind(root.data())) {
    if ((load<uint32_t>(root.data()) & scalar_flag) != 0)
        *this = child(0);
}

std::optional<JsonbView> JsonbView::member(std::string_view key) const {
    uint32_t low = 0;
    uint32_t high = size();
    while (low < high) {
        const uint32_t middle = low + (high - low) / 2;
        const std::string_view candidate = child(middle).bytes();
        if (candidate == key)
            return child(size() + middle);
        if (key_less(candidate, key))
            low = middle + 1;
        else
            high = middle;
    }
    return std::nullopt;
}

JsonbView::Cursor::Cursor(const JsonbView &container, uint32_t index) {
    const char *const entries = container.bytes_.data() + word_bytes;
    entry_ = entries + index * word_bytes;
    values_ = entries + container.size() * word_bytes * (container.kind_ == Kind::Object ? 2 : 1);
    while (index-- > 0) {
        const auto entry = load<uint32_t>(entries + index * word_bytes);
        offset_ += entry & length_mask;
        if ((entry & has_offset) != 0)
            break;
    }
}

JsonbView JsonbView::Cursor::next() {
    const auto entry = load<uint32_t>(entry_);
    const size_t start = offset_;
    entry_ += word_bytes;
    offset_ = (entry & length_mask) + ((entry & has_offset) != 0 ? 0 : offset_);
    const auto bytes_from = [this](size_t from) { return std::string_view(values_ + from, offset_ - from); };

    switch (entry & type_mask) {
    case string_type:
        return {Kind::String, bytes_from(start)};
    case numeric_type:
        return {Kind::Numeric, bytes_from(align(start))};
    case false_type:
        return {Kind::False, {}};
    case true_type:
        return {Kind::True, {}};
    case container_type:
        return {container_kind(values_ + align(start)), bytes_from(align(start))};
    default:
        return {Kind::Null, {}};
    }
}

} // namespace jsonlake::json
