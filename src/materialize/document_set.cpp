#include "materialize/document_set.hpp"

#include "pg/memory.hpp"

#include <algorithm>

extern "C" {
#include "utils/array.h"
}

namespace jsonlake::materialize {

void DocumentSet::add(json::Day day, std::string_view id) {
    constexpr size_t overhead_bytes = 100;
    OfDay &of_day = days_[day];
    if (of_day.by_id.contains(id))
        return;
    const uint32 number = size();
    of_day.by_id.emplace(keys_.emplace_back(Key{day, std::string(id)}).id, number);
    of_day.numbers.push_back(number);
    bytes_ += id.size() + overhead_bytes;
}

std::optional<uint32> DocumentSet::find(json::Day day, std::string_view id) const {
    const auto of_day = days_.find(day);
    if (of_day == days_.end())
        return std::nullopt;
    const auto found = of_day->second.by_id.find(id);
    return found != of_day->second.by_id.end() ? std::optional(found->second) : std::nullopt;
}

Datum DocumentSet::id_array(const OfDay &of_day) const {
    const std::span<Datum> ids = pg::allocate_array<Datum>(of_day.numbers.size());
    std::ranges::transform(of_day.numbers, ids.begin(), [&](uint32 key) { return pg::varlena_datum(keys_[key].id); });
    return PointerGetDatum(construct_array(ids.data(), static_cast<int>(ids.size()), TEXTOID, -1, false, TYPALIGN_INT));
}

} // namespace jsonlake::materialize
