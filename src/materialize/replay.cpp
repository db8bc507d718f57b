#include "materialize/replay.hpp"

#include "materialize/partition_refresh.hpp"
#include "pg/scratch_context.hpp"

extern "C" {
#include "utils/array.h"
}

namespace jsonlake::materialize {

json::Day first_day_of(Relation collection, json::Day day) {
    return collection::DayRange::around(day, collection::settings_of(collection)->monthly).first;
}

void Replay::add(json::Day day, Datum ids) {
    DocumentSet &documents = by_partition_[first_day_of(collection_, day)];
    const size_t bytes_before = documents.bytes();
    pg::in_scratch_context([&] {
        Datum *items = nullptr;
        int count = 0;
        deconstruct_array(DatumGetArrayTypeP(ids), TEXTOID, -1, false, TYPALIGN_INT, &items, nullptr, &count);
        for (const Datum id : std::span(items, count))
            documents.add(day, pg::varlena_bytes(id));
    });
    if ((bytes_ += documents.bytes() - bytes_before) >= DocumentSet::max_bytes)
        flush();
}

void Replay::flush() {
    for (const auto &[day, documents] : by_partition_) {
        SourcePartition source(collection_, day);
        reconcile_documents(source, views_, documents);
        source.close();
    }
    by_partition_.clear();
    bytes_ = 0;
}

} // namespace jsonlake::materialize
