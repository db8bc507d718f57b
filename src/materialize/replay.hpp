// Applies changes that were put off, gathering those of many statements into few passes.
#pragma once

#include "materialize/definition.hpp"
#include "materialize/document_set.hpp"

namespace jsonlake::materialize {

// Make it with pg::make_owned, within run_refresh.
class Replay {
public:
    Replay(Relation collection, Views views) : collection_(collection), views_(views) {}

    // `ids` is a text[].
    void add(json::Day day, Datum ids);
    void flush();

private:
    Relation collection_;
    Views views_;
    std::map<json::Day, DocumentSet> by_partition_;
    size_t bytes_ = 0;
};

// Identifies the collection's partition for `day`.
json::Day first_day_of(Relation collection, json::Day day);

} // namespace jsonlake::materialize
