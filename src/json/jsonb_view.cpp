#include "json/jsonb_view.hpp"

#include "no_postgres.hpp"

namespace jsonlake::json {

using namespace jsonb_format;

namespace {

Kind container_kind(const char *container) {
    return (load<uint32_t>(container) & object_flag) != 0 ? Kind::Object : Kind::Array;
}

} // namespace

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
