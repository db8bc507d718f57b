// Finds the stored rows of some documents in one partition of a materialized view, and removes those that are outdated.
#pragma once

#include "materialize/document_set.hpp"
#include "materialize/id_index.hpp"

#include <unordered_map>

namespace jsonlake::materialize {

// For a transaction with one snapshot, which would see rows that another refresh has replaced beside its own.
[[noreturn]] void report_concurrent_refresh(Oid table);

// Make it with pg::make_owned. It sees what the active snapshot does.
class StoredRows {
public:
    StoredRows(Relation partition, AttrNumber id_column, AttrNumber day_column)
        : partition_(partition), id_column_(id_column), day_column_(day_column) {}

    void open();
    void close();

    // Returns false if these documents surely have no rows.
    bool locate(const DocumentSet &documents);

    // Removes the rows of these documents, by their numbers in the set.
    void remove(std::span<const uint32> documents);
    void remove_all();

    // In three steps, removes only those rows of these documents that have no equal among the new ones.
    void begin_comparing(std::span<const uint32> documents);
    bool keep_equal(TupleTableSlot *new_row);
    void remove_unequal();

    uint64 removed() const { return removed_; }

    // Whether another transaction has removed a row first, so that the snapshot is out of date.
    bool has_conflict() const { return has_conflict_; }

private:
    template <class Visit>
    void for_each_row(std::span<const uint32> documents, Visit visit);
    template <class Visit>
    void scan(Snapshot snapshot, Visit visit);
    bool fetch(ItemPointerData row, Snapshot snapshot);
    void remove_row(ItemPointerData row);

    Relation partition_;
    AttrNumber id_column_;
    AttrNumber day_column_;
    TupleTableSlot *slot_ = nullptr;
    MemoryContext row_context_ = nullptr;
    const DocumentSet *documents_ = nullptr;
    std::vector<RowRun> runs_;                                 // in the order of their hashes
    std::unordered_multimap<uint32, ItemPointerData> unequal_; // by the hash of their values
    uint64 removed_ = 0;
    bool has_conflict_ = false;
};

} // namespace jsonlake::materialize
