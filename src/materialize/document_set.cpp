#include "materialize/document_set.hpp"

#include "pg/memory.hpp"

#include <algorithm>

extern "C" {
#include "common/hashfn.h"
#include "utils/array.h"
}

namespace jsonlake::materialize {

uint32 hash_id(std::string_view id) {
    return hash_bytes(reinterpret_cast<const unsigned char *>(id.data()), static_cast<int>(id.size()));
}

// The first slot that is vacant, or has this hash and a number that matches.
template <class Matches>
size_t DocumentSet::probe(uint32 id_hash, Matches matches) const {
    const size_t mask = slots_.size() - 1;
    size_t at = id_hash & mask;
    while (slots_[at].number != vacant && !(slots_[at].id_hash == id_hash && matches(slots_[at].number)))
        at = (at + 1) & mask;
    return at;
}

size_t DocumentSet::slot_of(json::Day day, std::string_view id) const {
    return probe(hash_id(id), [&](uint32 number) { return keys_[number].day == day && keys_[number].id == id; });
}

void DocumentSet::add(json::Day day, std::string_view id) {
    Slot &slot = slots_[slot_of(day, id)];
    if (slot.number != vacant)
        return;
    slot = {hash_id(id), size()};
    days_[day].push_back(size());
    keys_.push_back({day, std::string(id)});
    bytes_ += id.size() + sizeof(Key) + 4 * sizeof(Slot);
    if (2 * keys_.size() > slots_.size())
        for (const Slot &old : std::exchange(slots_, std::vector<Slot>(2 * slots_.size())))
            if (old.number != vacant)
                slots_[probe(old.id_hash, [](uint32 /*number*/) { return false; })] = old;
}

std::optional<uint32> DocumentSet::find(json::Day day, std::string_view id) const {
    const uint32 number = slots_[slot_of(day, id)].number;
    return number != vacant ? std::optional(number) : std::nullopt;
}

bool DocumentSet::has_hash(uint32 id_hash) const {
    return slots_[probe(id_hash, [](uint32 /*number*/) { return true; })].number != vacant;
}

Datum DocumentSet::id_array(const std::vector<uint32> &numbers) const {
    const std::span<Datum> ids = pg::allocate_array<Datum>(numbers.size());
    std::ranges::transform(numbers, ids.begin(), [&](uint32 key) { return pg::varlena_datum(keys_[key].id); });
    return PointerGetDatum(construct_array(ids.data(), static_cast<int>(ids.size()), TEXTOID, -1, false, TYPALIGN_INT));
}

} // namespace jsonlake::materialize
