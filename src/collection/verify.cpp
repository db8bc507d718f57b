// Reads all of a partition and reports what is wrong with it.
#include "collection/access_method.hpp"
#include "collection/document.hpp"
#include "collection/lazy_document.hpp"
#include "error.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "segment/value.hpp"

#include <map>

#include <fmt/core.h>

extern "C" {
#include "access/table.h"
#include "funcapi.h"
#include "utils/date.h"
#include "utils/snapmgr.h"
#include "utils/tuplestore.h"
}

namespace jsonlake::collection {
namespace {

class Verifier {
public:
    Verifier(const Settings *settings, ReturnSetInfo *problems) : settings_(settings), problems_(problems) {}

    // The slot's values have been fetched, and those of the id and of an inline document detoasted.
    void check_row(TupleTableSlot *slot, Datum document, std::string_view id) {
        const LazyDocument *lazy = LazyDocument::from(document);
        if (lazy != nullptr && !is_sound(*lazy))
            return;
        try {
            const std::string_view root = lazy != nullptr ? assemble(*lazy) : pg::varlena_bytes(document);
            if (settings_ != nullptr)
                check_document(*settings_->calendar, id, DatumGetDateADT(slot->tts_values[settings_->day_column - 1]),
                               json::JsonbView(root));
        } catch (const Error &error) {
            report(fmt::format("row ({},{}): {}", ItemPointerGetBlockNumber(&slot->tts_tid),
                               int{ItemPointerGetOffsetNumber(&slot->tts_tid)}, error.message));
        }
    }

private:
    // A damaged segment is reported once, and not for each of its rows.
    bool is_sound(const LazyDocument &document) {
        const auto [known, is_new] = sound_segments_.emplace(document.reference.segment, true);
        try {
            if (is_new)
                cached_segment(document.relation, known->first).check_blocks();
        } catch (const Error &error) {
            known->second = false;
            report(fmt::format("chunk_id {}: {}", known->first, error.message));
        }
        return known->second;
    }

    std::string_view assemble(const LazyDocument &document) {
        root_.clear();
        segment::assemble(document.value(), root_);
        return root_.view();
    }

    void report(std::string_view problem) {
        pg::call([&] {
            Datum text = pg::varlena_datum(problem);
            bool is_null = false;
            tuplestore_putvalues(problems_->setResult, problems_->setDesc, &text, &is_null);
        });
    }

    const Settings *settings_;
    ReturnSetInfo *problems_;
    std::map<SegmentId, bool> sound_segments_;
    json::Bytes root_;
};

Datum verify_storage(FunctionCallInfo fcinfo) {
    pg::require_owner(PG_GETARG_OID(0));
    InitMaterializedSRF(fcinfo, MAT_SRF_USE_EXPECTED_DESC);
    Relation partition = table_open(PG_GETARG_OID(0), AccessShareLock);
    const Settings *settings = settings_of(partition);
    const AttrNumber column =
        settings != nullptr ? settings->document_column : document_column(RelationGetDescr(partition));
    if (uses_access_method(partition) && column != InvalidAttrNumber && !RELATION_IS_OTHER_TEMP(partition)) {
        auto &verifier =
            *pg::make_owned<Verifier>(CurrentMemoryContext, settings, castNode(ReturnSetInfo, fcinfo->resultinfo));
        TupleTableSlot *slot = table_slot_create(partition, nullptr);
        TableScanDesc scan = table_beginscan(partition, GetActiveSnapshot(), 0, nullptr);
        MemoryContext row_context =
            AllocSetContextCreate(CurrentMemoryContext, "jsonlake verify", ALLOCSET_DEFAULT_SIZES);

        while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
            CHECK_FOR_INTERRUPTS();
            slot_getallattrs(slot);
            if (slot->tts_isnull[column - 1])
                continue;
            MemoryContextReset(row_context);
            MemoryContext caller_context = MemoryContextSwitchTo(row_context);
            Datum document = slot->tts_values[column - 1];
            if (LazyDocument::from(document) == nullptr)
                document = PointerGetDatum(PG_DETOAST_DATUM(document));
            const bool has_id = settings != nullptr && !slot->tts_isnull[settings->id_column - 1];
            verifier.check_row(slot, document,
                               has_id ? pg::varlena_bytes(slot->tts_values[settings->id_column - 1]) : "");
            MemoryContextSwitchTo(caller_context);
        }
        table_endscan(scan);
        ExecDropSingleTupleTableSlot(slot);
    }
    table_close(partition, AccessShareLock);
    PG_RETURN_VOID();
}

} // namespace
} // namespace jsonlake::collection

JSONLAKE_SQL_FUNCTION(jsonlake_verify_storage, jsonlake::collection::verify_storage)
