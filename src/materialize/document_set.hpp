// The days and ids of changed documents. Without a primary key, one of them may stand for several documents.
#pragma once

#include "pg/postgres.hpp"
#include "json/day.hpp"

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

namespace jsonlake::materialize {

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

    const Key &operator[](uint32 number) const { return keys_[number]; }
    uint32 size() const { return static_cast<uint32>(keys_.size()); }
    size_t bytes() const { return bytes_; }

    // Calls `visit` with each day and a text[] of its ids.
    template <class Visit>
    void for_each_day(Visit visit) const {
        for (const auto &[day, of_day] : days_)
            visit(day, id_array(of_day));
    }

private:
    struct OfDay {
        std::unordered_map<std::string_view, uint32> by_id;
        std::vector<uint32> numbers;
    };

    Datum id_array(const OfDay &of_day) const;

    std::deque<Key> keys_;
    std::map<json::Day, OfDay> days_;
    size_t bytes_ = 0;
};

} // namespace jsonlake::materialize
