#include "materialize/stored_rows.hpp"

#include "pg/memory.hpp"

#include <algorithm>

extern "C" {
#include "access/xact.h"
#include "common/hashfn.h"
#include "utils/date.h"
#include "utils/datum.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::materialize {
namespace {

// Rows are compared by their bytes: 1.0 equals 1.00 but prints otherwise, and some types have no equality.
uint32 hash_values(TupleTableSlot *row) {
    slot_getallattrs(row);
    uint32 hash = 0;
    for (int i = 0; i < row->tts_nvalid; ++i) {
        const FormData_pg_attribute &column = *TupleDescAttr(row->tts_tupleDescriptor, i);
        if (!row->tts_isnull[i])
            hash = hash_combine(hash, datum_image_hash(row->tts_values[i], column.attbyval, column.attlen));
    }
    return hash;
}

bool have_same_values(TupleTableSlot *a, TupleTableSlot *b) {
    slot_getallattrs(a);
    slot_getallattrs(b);
    for (int i = 0; i < a->tts_nvalid; ++i) {
        const FormData_pg_attribute &column = *TupleDescAttr(a->tts_tupleDescriptor, i);
        if (a->tts_isnull[i] != b->tts_isnull[i] ||
            (!a->tts_isnull[i] && !datum_image_eq(a->tts_values[i], b->tts_values[i], column.attbyval, column.attlen)))
            return false;
    }
    return true;
}

} // namespace

void report_concurrent_refresh(Oid table) {
    ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
            errmsg("could not serialize access due to concurrent refresh of \"%s\"", get_rel_name(table)));
    pg_unreachable();
}

void StoredRows::open() {
    slot_ = table_slot_create(partition_, nullptr);
    row_context_ = AllocSetContextCreate(CurrentMemoryContext, "jsonlake stored row", ALLOCSET_DEFAULT_SIZES);
}

void StoredRows::close() {
    ExecDropSingleTupleTableSlot(slot_);
}

bool StoredRows::locate(const DocumentSet &documents) {
    documents_ = &documents;
    find_runs(partition_, id_column_, documents, runs_);
    std::ranges::stable_sort(runs_, {}, &RowRun::id_hash);
    return !runs_.empty();
}

bool StoredRows::fetch(ItemPointerData row, Snapshot snapshot) {
    CHECK_FOR_INTERRUPTS();
    return table_tuple_fetch_row_version(partition_, &row, snapshot, slot_);
}

// The row is in the slot meanwhile.
template <class Visit>
void StoredRows::for_each_row(std::span<const uint32> documents, Visit visit) {
    MemoryContext caller_context = MemoryContextSwitchTo(row_context_);
    for (const uint32 number : documents) {
        const DocumentSet::Key &key = (*documents_)[number];
        const auto is_own = [&](ItemPointerData row, Snapshot snapshot) {
            bool is_null = false;
            return fetch(row, snapshot) && DatumGetDateADT(slot_getattr(slot_, day_column_, &is_null)) == key.day &&
                   pg::varlena_bytes(slot_getattr(slot_, id_column_, &is_null)) == key.id;
        };
        const auto visit_if_own = [&](ItemPointerData row) {
            if (is_own(row, GetActiveSnapshot()))
                visit(row);
            else if (IsolationUsesXactSnapshot() && is_own(row, GetTransactionSnapshot()))
                report_concurrent_refresh(RelationGetRelid(partition_));
            MemoryContextReset(row_context_);
        };
        const uint32 hash = hash_id(key.id);
        for (auto run = std::ranges::lower_bound(runs_, hash, {}, &RowRun::id_hash);
             run != runs_.end() && run->id_hash == hash; ++run)
            run->for_each_row(visit_if_own);
    }
    MemoryContextSwitchTo(caller_context);
}

void StoredRows::remove_row(ItemPointerData row) {
    TM_FailureData failure;
    if (table_tuple_delete(partition_, &row, GetCurrentCommandId(true), GetActiveSnapshot(), InvalidSnapshot, true,
                           &failure, false) == TM_Ok)
        ++removed_;
    else
        has_conflict_ = true;
    pg::hand_over_wal();
}

void StoredRows::remove(std::span<const uint32> documents) {
    for_each_row(documents, [&](ItemPointerData row) { remove_row(row); });
}

// The row is in the slot meanwhile.
template <class Visit>
void StoredRows::scan(Snapshot snapshot, Visit visit) {
    TableScanDesc all = table_beginscan(partition_, snapshot, 0, nullptr);
    while (table_scan_getnextslot(all, ForwardScanDirection, slot_))
        visit(slot_->tts_tid);
    table_endscan(all);
}

void StoredRows::remove_all() {
    if (IsolationUsesXactSnapshot())
        scan(GetTransactionSnapshot(), [&](ItemPointerData /*row*/) {
            if (!table_tuple_satisfies_snapshot(partition_, slot_, GetActiveSnapshot()))
                report_concurrent_refresh(RelationGetRelid(partition_));
        });
    scan(GetActiveSnapshot(), [&](ItemPointerData row) { remove_row(row); });
}

void StoredRows::begin_comparing(std::span<const uint32> documents) {
    for_each_row(documents, [&](ItemPointerData row) { unequal_.emplace(hash_values(slot_), row); });
}

bool StoredRows::keep_equal(TupleTableSlot *new_row) {
    MemoryContext caller_context = MemoryContextSwitchTo(row_context_);
    // equal_range would walk all of a document's rows if they are alike.
    const uint32 hash = hash_values(new_row);
    bool found = false;
    for (auto old = unequal_.find(hash); old != unequal_.end() && old->first == hash; ++old) {
        found = fetch(old->second, GetActiveSnapshot()) && have_same_values(slot_, new_row);
        if (found) {
            unequal_.erase(old);
            break;
        }
    }
    MemoryContextSwitchTo(caller_context);
    MemoryContextReset(row_context_);
    return found;
}

// In the table's order, so that transactions that want the same rows queue and do not deadlock.
void StoredRows::remove_unequal() {
    const std::span<ItemPointerData> rows = pg::allocate_array<ItemPointerData>(unequal_.size());
    std::ranges::transform(unequal_, rows.begin(), [](const auto &entry) { return entry.second; });
    unequal_.clear();
    std::ranges::sort(rows, [](ItemPointerData a, ItemPointerData b) { return ItemPointerCompare(&a, &b) < 0; });
    for (const ItemPointerData row : rows) {
        CHECK_FOR_INTERRUPTS();
        remove_row(row);
    }
}

} // namespace jsonlake::materialize
