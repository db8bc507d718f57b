// Changes the rows of one materialized view.
#pragma once

#include "materialize/definition.hpp"
#include "materialize/view_query.hpp"

namespace jsonlake::materialize {

// Use it as the table's owner. It sees what the active snapshot does.
class ViewWriter {
public:
    ViewWriter(Relation table, const Definition &definition, bool monthly);

    // Adds the rows for the documents of one partition, or for those at `tids`, a tid[], if that is not zero.
    void add(collection::DayRange days, Datum tids);

    // `ids` is a text[].
    void remove(json::Day day, Datum ids);

    // Applies a command, such as "TRUNCATE", to the partition for `day`, if there is one.
    void clear_partition(const char *command, json::Day day);

    // Lets readers go on seeing the old rows.
    void remove_all();

private:
    Relation table_;
    ViewQuery query_;
    collection::PartitionMaker partitions_;
};

} // namespace jsonlake::materialize
