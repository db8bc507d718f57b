// The days and ids of changed documents. Without a primary key, one of them may stand for several documents.
#pragma once

#include "pg/postgres.hpp"
#include "json/day.hpp"

#include <map>
#include <optional>
#include <string>
#include <vector>

namespace jsonlake::materialize {

// It is stored in indexes.
uint32 hash_id(std::string_view id);

// Numbers its keys in the order in which they come. Make it with pg::make_owned.
class DocumentSet {
public:
    struct Key {
        json::Day day;
        std::string id;
    };

    // A set of about this size should be applied before more is added.
    static constexpr size_t max_bytes = size_t{32} << 20;

    void add(json::Day day, std::string_view id);
    std::optional<uint32> find(json::Day day, std::string_view id) const;
    bool has_hash(uint32 id_hash) const;

    const Key &operator[](uint32 number) const { return keys_[number]; }
    uint32 size() const { return static_cast<uint32>(keys_.size()); }
    size_t bytes() const { return bytes_; }

    // Calls `visit` with each day and a text[] of its ids.
    template <class Visit>
    void for_each_day(Visit visit) const {
        for (const auto &[day, numbers] : days_)
            visit(day, id_array(numbers));
    }

private:
    // All rows of a day are looked up here, and a table of nodes would miss the cache several times for each.
    struct Slot {
        uint32 id_hash = 0;
        uint32 number = vacant;
    };
    static constexpr uint32 vacant = UINT32_MAX;

    template <class Matches>
    size_t probe(uint32 id_hash, Matches matches) const;
    size_t slot_of(json::Day day, std::string_view id) const;
    Datum id_array(const std::vector<uint32> &numbers) const;

    std::vector<Key> keys_;
    std::vector<Slot> slots_ = std::vector<Slot>(1024);
    std::map<json::Day, std::vector<uint32>> days_;
    size_t bytes_ = 0;
};

} // namespace jsonlake::materialize
