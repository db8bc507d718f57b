#include "materialize/source_partition.hpp"

#include "collection/lazy_document.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/table.h"
#include "access/tableam.h"
#include "executor/spi.h"
#include "utils/date.h"
#include "utils/snapmgr.h"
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

// By a query, which uses whatever index there is. It runs as a foreign key's check does, clear of row security.
void SourcePartition::find(const DocumentSet &keys, std::vector<Document> &found) {
    if (!exists())
        return;
    const char *sql = psprintf("SELECT ctid FROM %s WHERE %s = $1 AND %s = ANY ($2)", pg::qualified_name(oid()),
                               pg::quoted_column_name(oid(), settings_->day_column),
                               pg::quoted_column_name(oid(), settings_->id_column));
    const Oid owner = relation_->rd_rel->relowner;
    const auto find_in_day = [&](json::Day day, Datum ids) {
        std::array<Oid, 2> types{DATEOID, TEXTARRAYOID};
        std::array values{DateADTGetDatum(day), ids};
        SPI_connect();
        if (SPI_execute_with_args(sql, types.size(), types.data(), values.data(), nullptr, true, 0) != SPI_OK_SELECT)
            elog(ERROR, "could not execute \"%s\"", sql);
        for (HeapTuple result : std::span(SPI_tuptable->vals, SPI_processed)) {
            bool is_null = false;
            const Datum tid = SPI_getbinval(result, SPI_tuptable->tupdesc, 1, &is_null);
            const ItemPointerData row = *reinterpret_cast<ItemPointer>(DatumGetPointer(tid));
            fetch(row);
            if (const std::optional<uint32> key = keys.find(day, fetched_id()))
                found.push_back({row, fetched_segment(), *key});
        }
        SPI_finish();
    };
    pg::run_as(owner, [&] {
        SetUserIdAndSecContext(owner, SECURITY_RESTRICTED_OPERATION | SECURITY_NOFORCE_RLS);
        pg::set_locally("jit", "off");
        pg::set_locally("max_parallel_workers_per_gather", "0");
        keys.for_each_day(find_in_day);
    });
}

} // namespace jsonlake::materialize
