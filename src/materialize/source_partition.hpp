// Reads the keys and places of documents from one partition of a collection, without reading the documents.
#pragma once

#include "collection/partitions.hpp"
#include "collection/reference.hpp"
#include "collection/settings.hpp"
#include "materialize/document_set.hpp"
#include "pg/memory.hpp"

extern "C" {
#include "access/tableam.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::materialize {

using Rows = std::span<const ItemPointerData>;

// Bounds the arrays of TIDs.
constexpr size_t max_batch_rows = 1 << 18;

// Lives in the current memory context. It sees what the active snapshot does.
class SourcePartition {
public:
    struct Document {
        ItemPointerData row;
        collection::SegmentId segment; // InvalidOid for an inline document
        uint32 key;                    // its number in the set
    };

    // The partition for `day`, which may be missing.
    SourcePartition(Relation collection, json::Day day);
    void close();

    bool exists() const { return relation_ != nullptr; }
    Oid oid() const { return RelationGetRelid(relation_); }
    bool monthly() const { return monthly_; }
    collection::DayRange days() const { return days_; }

    // These two read rows that this transaction has removed too.
    collection::SegmentId segment_of(ItemPointerData row);
    void add_key(ItemPointerData row, DocumentSet &documents);

    // Appends the documents that have these keys.
    void find(const DocumentSet &keys, std::vector<Document> &found);

    // Calls `visit` with the rows of all documents, some at a time.
    template <class Visit>
    void scan(Visit visit) {
        if (!exists())
            return;
        const std::span<ItemPointerData> rows = pg::allocate_array<ItemPointerData>(max_batch_rows);
        size_t count = 0;
        for_each_row([&] {
            rows[count++] = slot_->tts_tid;
            if (count == rows.size())
                visit(rows.first(std::exchange(count, 0)));
        });
        visit(rows.first(count));
    }

private:
    // Each is in the slot in turn.
    template <class Visit>
    void for_each_row(Visit visit) {
        TableScanDesc all = table_beginscan_strat(relation_, GetActiveSnapshot(), 0, nullptr, true, false);
        while (table_scan_getnextslot(all, ForwardScanDirection, slot_))
            visit();
        table_endscan(all);
    }

    Relation open_key_index() const;
    void look_up(Relation index, const DocumentSet &keys, std::vector<Document> &found);
    void fetch(ItemPointerData row);
    json::Day fetched_day();
    std::string_view fetched_id();
    collection::SegmentId fetched_segment();

    bool monthly_;
    collection::DayRange days_;
    Relation relation_;
    const collection::Settings *settings_ = nullptr;
    TupleTableSlot *slot_ = nullptr;
};

} // namespace jsonlake::materialize
