#include "materialize/commit_backlog.hpp"

#include "materialize/partition_refresh.hpp"
#include "materialize/replay.hpp"

#include <array>

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "funcapi.h"
#include "utils/date.h"
#include "utils/resowner.h"
#include "utils/tuplestore.h"
}

namespace jsonlake::materialize {
namespace {

// The rows are (day, ids), and go to a file once they outgrow work_mem.
struct Backlog {
    Tuplestorestate *rows = nullptr;
    std::map<json::Day, int64> changes;
};

std::map<Oid, Backlog> backlogs; // by collection

TupleDesc row_descriptor() {
    TupleDesc descriptor = CreateTemplateTupleDesc(2);
    TupleDescInitEntry(descriptor, 1, nullptr, DATEOID, -1, 0);
    TupleDescInitEntry(descriptor, 2, nullptr, TEXTARRAYOID, -1, 0);
    return descriptor;
}

Tuplestorestate *begin_rows() {
    MemoryContext caller_context = MemoryContextSwitchTo(TopTransactionContext);
    ResourceOwner caller_owner = std::exchange(CurrentResourceOwner, TopTransactionResourceOwner);
    Tuplestorestate *rows = tuplestore_begin_heap(false, false, work_mem);
    CurrentResourceOwner = caller_owner;
    MemoryContextSwitchTo(caller_context);
    return rows;
}

void replay_rows(Relation collection, Tuplestorestate *rows) {
    auto *replay = pg::make_owned<Replay>(CurrentMemoryContext, collection, definitions_on(collection, Mode::OnCommit));
    TupleTableSlot *slot = MakeSingleTupleTableSlot(row_descriptor(), &TTSOpsMinimalTuple);
    tuplestore_rescan(rows);
    while (tuplestore_gettupleslot(rows, true, false, slot)) {
        slot_getallattrs(slot);
        replay->add(DatumGetDateADT(slot->tts_values[0]), slot->tts_values[1]);
    }
    ExecDropSingleTupleTableSlot(slot);
    replay->flush();
}

Datum uncommitted_changes(FunctionCallInfo fcinfo) {
    InitMaterializedSRF(fcinfo, 0);
    const auto *result = castNode(ReturnSetInfo, fcinfo->resultinfo);
    if (const auto backlog = backlogs.find(PG_GETARG_OID(0)); backlog != backlogs.end()) {
        for (const auto &[day, changes] : backlog->second.changes) {
            std::array values{DateADTGetDatum(day), Int64GetDatum(changes)};
            std::array nulls{false, false};
            tuplestore_putvalues(result->setResult, result->setDesc, values.data(), nulls.data());
        }
    }
    PG_RETURN_VOID();
}

} // namespace

void add_to_backlog(Oid collection, json::Day day, Datum ids, int64 changes) {
    if (!backlogs.contains(collection)) {
        Tuplestorestate *rows = begin_rows();
        backlogs[collection].rows = rows;
    }
    Backlog &backlog = backlogs[collection];
    std::array values{DateADTGetDatum(day), ids};
    std::array nulls{false, false};
    tuplestore_putvalues(backlog.rows, row_descriptor(), values.data(), nulls.data());
    backlog.changes[day] += changes;
}

void apply_backlog() {
    if (backlogs.empty())
        return;
    run_refresh([] {
        for (const auto &[oid, backlog] : backlogs) {
            if (Relation collection = try_table_open(oid, AccessShareLock)) {
                if (collection::settings_of(collection) != nullptr)
                    replay_rows(collection, backlog.rows);
                table_close(collection, NoLock);
            }
        }
    });
    // A subtransaction may yet abort, and undo the work.
    if (!IsSubTransaction()) {
        for (const auto &[oid, backlog] : backlogs)
            tuplestore_end(backlog.rows);
        clear_backlog();
    }
}

void clear_backlog() {
    backlogs.clear();
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_uncommitted_changes, jsonlake::materialize::uncommitted_changes)
