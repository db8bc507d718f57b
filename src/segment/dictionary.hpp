// Numbers the distinct strings of a column. A general hash map is several times its size, and misses the cache for
// that.
#pragma once

#include "segment/hash.hpp"

#include <optional>
#include <vector>

namespace jsonlake::segment {

class Dictionary {
public:
    static constexpr uint32_t max_entries = 1 << 15;

    std::optional<uint32_t> find(std::string_view text, uint64_t hash) const {
        for (size_t at = hash & mask(); slots_[at].entry != 0; at = (at + 1) & mask())
            if (slots_[at].check == check_of(hash) && json::same_text(text_of(slots_[at].entry), text))
                return slots_[at].entry - 1;
        return std::nullopt;
    }

    // Gives the next code to a text that has none.
    void add(std::string_view text, uint64_t hash) {
        texts_.append(text);
        ends_.push_back(static_cast<uint32_t>(texts_.size()));
        // Mostly empty, so that the first slot that is tried is nearly always the last.
        if (ends_.size() * slots_per_entry > slots_.size()) {
            slots_.assign(2 * slots_.size(), {});
            for (size_t entry = 1; entry + 1 < ends_.size(); ++entry)
                place(entry, StringHash()(text_of(entry)));
        }
        place(ends_.size() - 1, hash);
    }

    // These start to fetch what find() is likely to need: first the slot, and then the text to compare with.
    void prefetch_slot(uint64_t hash) const { __builtin_prefetch(&slots_[hash & mask()]); }
    void prefetch_text(uint64_t hash) const {
        const size_t entry = slots_[hash & mask()].entry;
        __builtin_prefetch(texts_.data() + ends_[entry - (entry != 0)]);
        __builtin_prefetch(texts_.data() + ends_[entry]);
    }

    size_t text_bytes() const { return texts_.size(); }
    size_t memory_bytes() const {
        return texts_.capacity() + ends_.capacity() * sizeof(uint32_t) + slots_.capacity() * sizeof(Slot);
    }

private:
    static constexpr size_t slots_per_entry = 4;

    struct Slot {
        uint16_t entry; // counted from 1
        uint16_t check;
    };

    static uint16_t check_of(uint64_t hash) { return hash >> 48; }
    size_t mask() const { return slots_.size() - 1; }
    std::string_view text_of(size_t entry) const {
        return {texts_.data() + ends_[entry - 1], ends_[entry] - ends_[entry - 1]};
    }

    void place(size_t entry, uint64_t hash) {
        size_t at = hash & mask();
        while (slots_[at].entry != 0)
            at = (at + 1) & mask();
        slots_[at] = {static_cast<uint16_t>(entry), check_of(hash)};
    }

    std::vector<Slot> slots_ = std::vector<Slot>(16);
    std::vector<uint32_t> ends_{0};
    json::Bytes texts_;
};

} // namespace jsonlake::segment
