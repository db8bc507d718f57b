#include "materialize/source_partition.hpp"

#include "collection/lazy_document.hpp"
#include "pg/list.hpp"
#include "pg/scratch_context.hpp"

#include <array>

extern "C" {
#include "access/genam.h"
#include "access/table.h"
#include "catalog/pg_opfamily.h"
#include "utils/date.h"
#include "utils/fmgroids.h"
}

namespace jsonlake::materialize {

SourcePartition::SourcePartition(Relation collection, json::Day day)
    : monthly_(collection::settings_of(collection)->monthly), days_(collection::DayRange::around(day, monthly_)),
      relation_(try_table_open(collection::find_partition(collection, day), AccessShareLock)) {
    if (exists()) {
        settings_ = collection::settings_of(relation_);
        slot_ = table_slot_create(relation_, nullptr);
    }
}

void SourcePartition::close() {
    if (exists()) {
        ExecDropSingleTupleTableSlot(slot_);
        table_close(relation_, NoLock);
    }
}

void SourcePartition::fetch(ItemPointerData row) {
    CHECK_FOR_INTERRUPTS();
    if (!table_tuple_fetch_row_version(relation_, &row, SnapshotAny, slot_))
        elog(ERROR, "could not fetch a changed row of \"%s\"", RelationGetRelationName(relation_));
}

json::Day SourcePartition::fetched_day() {
    bool is_null = false;
    return DatumGetDateADT(slot_getattr(slot_, settings_->day_column, &is_null));
}

std::string_view SourcePartition::fetched_id() {
    bool is_null = false;
    const Datum id = slot_getattr(slot_, settings_->id_column, &is_null);
    return is_null ? "" : pg::varlena_bytes(id);
}

collection::SegmentId SourcePartition::fetched_segment() {
    bool is_null = false;
    const Datum document = slot_getattr(slot_, settings_->document_column, &is_null);
    const auto *lazy = is_null ? nullptr : collection::LazyDocument::from(document);
    return lazy != nullptr ? lazy->reference.segment : InvalidOid;
}

collection::SegmentId SourcePartition::segment_of(ItemPointerData row) {
    fetch(row);
    return fetched_segment();
}

void SourcePartition::add_key(ItemPointerData row, DocumentSet &documents) {
    fetch(row);
    documents.add(fetched_day(), fetched_id());
}

// A btree that begins with the id, or with the day and the id.
Relation SourcePartition::open_key_index() const {
    for (const Oid index_id : pg::each<Oid>(RelationGetIndexList(relation_))) {
        Relation index = index_open(index_id, AccessShareLock);
        const FormData_pg_index &form = *index->rd_index;
        const int id = form.indkey.values[0] == settings_->day_column ? 1 : 0;
        if (form.indisvalid && id < form.indnkeyatts && form.indkey.values[id] == settings_->id_column &&
            index->rd_opfamily[id] == TEXT_BTREE_FAM_OID && RelationGetIndexPredicate(index) == NIL)
            return index;
        index_close(index, AccessShareLock);
    }
    return nullptr;
}

void SourcePartition::find(const DocumentSet &keys, std::vector<Document> &found) {
    if (!exists())
        return;
    if (Relation index = open_key_index()) {
        pg::in_scratch_context([&] { look_up(index, keys, found); });
        return index_close(index, AccessShareLock);
    }
    for_each_row([&] {
        if (const std::optional<uint32> key = keys.find(fetched_day(), fetched_id()))
            found.push_back({slot_->tts_tid, fetched_segment(), *key});
    });
}

void SourcePartition::look_up(Relation index, const DocumentSet &keys, std::vector<Document> &found) {
    const AttrNumber id = index->rd_index->indkey.values[0] == settings_->id_column ? 1 : 2;
#if PG_VERSION_NUM >= 180000
    IndexScanDesc scan = index_beginscan(relation_, index, GetActiveSnapshot(), nullptr, id, 0);
#else
    IndexScanDesc scan = index_beginscan(relation_, index, GetActiveSnapshot(), id, 0);
#endif
    for (uint32 key = 0; key < keys.size(); ++key) {
        CHECK_FOR_INTERRUPTS();
        std::array<ScanKeyData, 2> conditions{};
        ScanKeyInit(conditions.data(), 1, BTEqualStrategyNumber, F_DATE_EQ, DateADTGetDatum(keys[key].day));
        ScanKeyEntryInitialize(&conditions[id - 1], 0, id, BTEqualStrategyNumber, InvalidOid,
                               index->rd_indcollation[id - 1], F_TEXTEQ, pg::varlena_datum(keys[key].id));
        index_rescan(scan, conditions.data(), id, nullptr, 0);
        while (index_getnext_slot(scan, ForwardScanDirection, slot_))
            if (fetched_day() == keys[key].day && fetched_id() == keys[key].id)
                found.push_back({slot_->tts_tid, fetched_segment(), key});
    }
    index_endscan(scan);
    ExecClearTuple(slot_);
}

} // namespace jsonlake::materialize
