// Values on their way to the members of a node that has many. Adding each to its column at once would miss the cache at
// every step, so they are copied, and handed over a member at a time.
#pragma once

#include "json/tape.hpp"

#include <numeric>

namespace jsonlake::segment {

class MemberQueue {
public:
    static constexpr size_t min_members = 128;

    // Where a value belongs.
    struct Place {
        uint32_t member;
        uint32_t object;
        uint32_t document;
    };

    // A large value keeps its columns busy by itself, so it is copied only to stay behind others of its member.
    bool wants(uint32_t member, const json::Item &value) const {
        constexpr size_t small_items = 16;
        constexpr size_t small_bytes = 256;
        return (json::is_container(value.kind) ? value.span <= small_items : value.size <= small_bytes) ||
               (member < counts_.size() && counts_[member] > 0);
    }

    void add(const Place &place, const json::TapeView &value) {
        if (place.member >= counts_.size()) [[unlikely]]
            counts_.resize(place.member + 1);
        ++counts_[place.member];
        entries_.push_back({place, static_cast<uint32_t>(tape_.size())});
        tape_.add_copy(value);
    }

    size_t memory_bytes() const { return std::max(peak_bytes_, held_bytes()); }

    // Whether there is enough to outweigh a visit to each member.
    bool is_full() const {
        constexpr size_t bytes_per_member = 4096;
        return held_bytes() >= std::max(counts_.size(), min_members) * bytes_per_member;
    }

    // Each member's values come together, in their order.
    template <class Visit>
    void drain(const Visit &visit) {
        std::exclusive_scan(counts_.begin(), counts_.end(), counts_.begin(), 0U);
        sorted_.resize(entries_.size());
        for (const Entry &entry : entries_)
            sorted_[counts_[entry.place.member]++] = entry;

        constexpr size_t ahead = 8;
        for (size_t i = 0; i < sorted_.size(); ++i) {
            if (i + 2 * ahead < sorted_.size()) {
                __builtin_prefetch(&tape_.at(sorted_[i + 2 * ahead].position).item());
                if (const json::TapeView soon = tape_.at(sorted_[i + ahead].position);
                    soon.kind() == json::Kind::String)
                    __builtin_prefetch(soon.item().data);
            }
            visit(sorted_[i].place, tape_.at(sorted_[i].position));
        }
        peak_bytes_ = memory_bytes();
        std::ranges::fill(counts_, 0);
        entries_.clear();
        tape_.clear();
    }

private:
    struct Entry {
        Place place;
        uint32_t position; // on the tape
    };

    size_t held_bytes() const { return tape_.memory_bytes() + 2 * entries_.size() * sizeof(Entry); }

    std::vector<uint32_t> counts_; // by member
    json::Buffer<Entry> entries_;
    json::Buffer<Entry> sorted_;
    json::Tape tape_;
    size_t peak_bytes_ = 0;
};

} // namespace jsonlake::segment
