#include "collection/census.hpp"

#include "collection/access_method.hpp"
#include "collection/bulk_writer.hpp"
#include "collection/lazy_document.hpp"
#include "pg/catalog.hpp"
#include "pg/result_row.hpp"

#include <map>

extern "C" {
#include "access/detoast.h"
#include "access/relation.h"
#include "catalog/partition.h"
#include "utils/acl.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::collection {
namespace {

using RowsBySegment = std::map<SegmentId, int64>;

void add_segments(Oid partition, const RowsBySegment &rows_by_segment, Census &census) {
    for (const auto &[id, rows] : rows_by_segment) {
        const std::unique_ptr<segment::Segment> segment = open_own_segment(partition, id);
        ++census.segments;
        census.deleted_documents += segment->documents() - rows;
        census.source_bytes += static_cast<int64>(segment->source_bytes() * rows / std::max(segment->documents(), 1U));
        census.all_compacted &= segment->is_compacted();
    }
}

int count_toasted_columns(const TupleTableSlot *row) {
    int count = 0;
    for (int i = 0; i < row->tts_nvalid; ++i) {
        const auto *column = TupleDescAttr(row->tts_tupleDescriptor, i);
        if (column->attlen == -1 && !column->attisdropped && !row->tts_isnull[i] &&
            VARATT_IS_EXTERNAL_ONDISK(DatumGetPointer(row->tts_values[i])))
            ++count;
    }
    return count;
}

// Counts say something of the rows, so they are for those who may read all of them.
bool may_count(Relation partition) {
    const Oid table = partition->rd_rel->relispartition ? get_partition_parent(RelationGetRelid(partition), true)
                                                        : RelationGetRelid(partition);
    return pg::may_select(table) && check_enable_rls(table, InvalidOid, true) != RLS_ENABLED;
}

Datum partition_census(FunctionCallInfo fcinfo) {
    Relation partition = try_relation_open(PG_GETARG_OID(0), AccessShareLock);
    if (partition == nullptr)
        PG_RETURN_NULL();
    const bool countable =
        partition->rd_rel->relkind == RELKIND_RELATION && !RELATION_IS_OTHER_TEMP(partition) && may_count(partition);
    const Census census = countable ? take_census(partition) : Census{};
    relation_close(partition, AccessShareLock);
    if (!countable)
        PG_RETURN_NULL();

    return pg::result_row(fcinfo, {Int64GetDatum(census.documents), Int64GetDatum(census.inline_documents),
                                   Int64GetDatum(census.deleted_documents), Int64GetDatum(census.segments),
                                   Int64GetDatum(census.source_bytes)});
}

} // namespace

Census take_census(Relation partition) {
    Census census;
    const AttrNumber column = document_column(RelationGetDescr(partition));
    auto &rows_by_segment = *pg::make_owned<RowsBySegment>(CurrentMemoryContext);
    TupleTableSlot *slot = table_slot_create(partition, nullptr);
    TableScanDesc scan = table_beginscan(partition, GetActiveSnapshot(), 0, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        CHECK_FOR_INTERRUPTS();
        slot_getallattrs(slot);
        ++census.documents;
        census.toasted_values += count_toasted_columns(slot);
        if (column == InvalidAttrNumber || slot->tts_isnull[column - 1])
            continue;
        const Datum datum = slot->tts_values[column - 1];
        if (const LazyDocument *document = LazyDocument::from(datum)) {
            ++rows_by_segment[document->reference.segment];
        } else {
            ++census.inline_documents;
            census.all_compacted = census.all_compacted && !can_be_shredded(datum);
            census.source_bytes += static_cast<int64>(toast_raw_datum_size(datum));
        }
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
    add_segments(RelationGetRelid(partition), rows_by_segment, census);
    return census;
}

} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_partition_census, jsonlake::collection::partition_census)
