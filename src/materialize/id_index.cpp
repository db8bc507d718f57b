#include "materialize/id_index.hpp"

#include "pg/list.hpp"
#include "pg/memory.hpp"

#include <algorithm>
#include <array>
#include <bit>

extern "C" {
#include "access/generic_xlog.h"
#include "storage/bufmgr.h"
#include "storage/freespace.h"
#include "storage/lmgr.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::materialize {
namespace {

constexpr size_t runs_offset = MAXALIGN(SizeOfPageHeaderData);
constexpr size_t runs_per_page = (BLCKSZ - runs_offset) / sizeof(RowRun);

// A page is a header and an array that ends at pd_lower. One that was never written is empty.
std::span<RowRun> runs_on(Page page) {
    const size_t end = std::max<size_t>(reinterpret_cast<PageHeader>(page)->pd_lower, runs_offset);
    return {reinterpret_cast<RowRun *>(page + runs_offset), (end - runs_offset) / sizeof(RowRun)};
}

size_t room_on(Page page) {
    return runs_per_page - runs_on(page).size();
}

// Puts `runs` after the first `kept` of a locked page, in place of the rest.
void write_runs(Relation index, Buffer buffer, size_t kept, std::span<const RowRun> runs) {
    const bool is_new = PageIsNew(BufferGetPage(buffer));
    GenericXLogState *record = GenericXLogStart(index);
    Page page = GenericXLogRegisterBuffer(record, buffer, is_new ? GENERIC_XLOG_FULL_IMAGE : 0);
    if (is_new)
        PageInit(page, BLCKSZ, 0);
    std::ranges::copy(runs, runs_on(page).data() + kept);
    reinterpret_cast<PageHeader>(page)->pd_lower = runs_offset + (kept + runs.size()) * sizeof(RowRun);
    GenericXLogFinish(record);
}

Buffer add_page(Relation index) {
    LockRelationForExtension(index, ExclusiveLock);
    const Buffer buffer = ReadBuffer(index, P_NEW);
    UnlockRelationForExtension(index, ExclusiveLock);
    return buffer;
}

// Tries the page that this backend last used, or else the last one, then those that vacuum has made room in.
Buffer lock_page_with_room(Relation index) {
    BlockNumber block = RelationGetTargetBlock(index);
    if (block == InvalidBlockNumber)
        block = RelationGetNumberOfBlocks(index) - 1;
    for (;;) {
        const Buffer buffer = block != InvalidBlockNumber ? ReadBuffer(index, block) : add_page(index);
        block = BufferGetBlockNumber(buffer);
        RelationSetTargetBlock(index, block);
        LockBuffer(buffer, BUFFER_LOCK_EXCLUSIVE);
        if (room_on(BufferGetPage(buffer)) > 0)
            return buffer;
        UnlockReleaseBuffer(buffer);
        block = RecordAndGetPageWithFreeSpace(index, block, 0, sizeof(RowRun));
    }
}

// Calls `visit` with each page's buffer, locked in this mode.
template <class Visit>
void for_each_page(Relation index, int lock_mode, BufferAccessStrategy strategy, Visit visit) {
    for (BlockNumber block = 0, end = RelationGetNumberOfBlocks(index); block < end; ++block) {
        CHECK_FOR_INTERRUPTS();
        const Buffer buffer = ReadBufferExtended(index, MAIN_FORKNUM, block, RBM_NORMAL, strategy);
        LockBuffer(buffer, lock_mode);
        visit(buffer);
        UnlockReleaseBuffer(buffer);
    }
}

RowRun run_of(Datum id, ItemPointer row) {
    return {hash_id(pg::varlena_bytes(id)), ItemPointerGetBlockNumber(row), ItemPointerGetOffsetNumber(row), 1};
}

class Appender {
public:
    explicit Appender(Relation index) : index_(index) {}

    void add(Datum id, ItemPointer row) {
        const RowRun run = run_of(id, row);
        if (count_ > 0) {
            RowRun &last = runs_[count_ - 1];
            const unsigned bit = run.first - last.first;
            if (last.id_hash == run.id_hash && last.block == run.block && bit < CHAR_BIT * sizeof last.members) {
                last.members |= 1U << bit;
                return;
            }
        }
        if (count_ == runs_.size())
            flush();
        runs_[count_++] = run;
    }

    void flush() {
        for (auto left = std::span(runs_).first(std::exchange(count_, 0)); !left.empty();) {
            const Buffer buffer = lock_page_with_room(index_);
            const size_t count = std::min(left.size(), room_on(BufferGetPage(buffer)));
            write_runs(index_, buffer, runs_on(BufferGetPage(buffer)).size(), left.first(count));
            UnlockReleaseBuffer(buffer);
            left = left.subspan(count);
        }
    }

private:
    Relation index_;
    std::array<RowRun, runs_per_page> runs_;
    size_t count_ = 0;
};

IndexBuildResult *build(Relation table, Relation index, IndexInfo *info) {
    if (info->ii_Expressions != NIL || info->ii_Predicate != NIL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("access method \"json_view_ids\" does not support expressions or predicates"));
    const auto add = [](Relation /*index*/, ItemPointer row, Datum *values, bool *nulls, bool /*alive*/, void *to) {
        if (!nulls[0])
            static_cast<Appender *>(to)->add(values[0], row);
    };
    Appender appender(index);
    IndexBuildResult &result = pg::allocate_array<IndexBuildResult>(1).front();
    result.heap_tuples = result.index_tuples =
        table_index_build_scan(table, index, info, true, true, add, &appender, nullptr);
    appender.flush();
    return &result;
}

bool insert(Relation index, Datum *values, bool *nulls, ItemPointer row, Relation /*table*/, IndexUniqueCheck /*check*/,
            bool /*is_unchanged*/, IndexInfo * /*info*/) {
    Appender appender(index);
    if (!nulls[0])
        appender.add(values[0], row);
    appender.flush();
    return false;
}

void insert_batch(Relation table, Relation index, std::span<TupleTableSlot *const> rows) {
    Appender appender(index);
    for (TupleTableSlot *row : rows) {
        bool is_null = false;
        const Datum id = heap_getattr(reinterpret_cast<HeapTupleTableSlot *>(row)->tuple,
                                      index->rd_index->indkey.values[0], RelationGetDescr(table), &is_null);
        if (!is_null)
            appender.add(id, &row->tts_tid);
    }
    appender.flush();
}

IndexBulkDeleteResult *bulk_delete(IndexVacuumInfo *info, IndexBulkDeleteResult *result,
                                   IndexBulkDeleteCallback is_dead, void *state) {
    if (result == nullptr)
        result = pg::allocate_array<IndexBulkDeleteResult>(1).data();
    result->num_index_tuples = result->num_pages = 0;
    for_each_page(info->index, BUFFER_LOCK_EXCLUSIVE, info->strategy, [&](Buffer buffer) {
        const double removed_before = result->tuples_removed;
        std::array<RowRun, runs_per_page> kept;
        size_t count = 0;
        for (const RowRun &run : runs_on(BufferGetPage(buffer))) {
            RowRun live = run;
            run.for_each_row([&](ItemPointerData row) {
                if (is_dead(&row, state))
                    live.members &= ~(1U << (row.ip_posid - run.first));
            });
            result->tuples_removed += std::popcount(run.members) - std::popcount(live.members);
            result->num_index_tuples += std::popcount(live.members);
            if (live.members != 0)
                kept[count++] = live;
        }
        if (result->tuples_removed > removed_before) {
            write_runs(info->index, buffer, 0, std::span(kept).first(count));
            RecordPageWithFreeSpace(info->index, result->num_pages, (runs_per_page - count) * sizeof(RowRun));
        }
        ++result->num_pages;
    });
    FreeSpaceMapVacuum(info->index);
    return result;
}

// It has no operators, so the planner never uses it.
Datum handler(FunctionCallInfo /*fcinfo*/) {
    IndexAmRoutine *routine = makeNode(IndexAmRoutine);
    routine->ambuild = build;
    routine->ambuildempty = [](Relation /*index*/) {};
    routine->aminsert = insert;
    routine->ambulkdelete = bulk_delete;
    routine->amvacuumcleanup = [](IndexVacuumInfo * /*info*/, IndexBulkDeleteResult *result) { return result; };
    routine->amcostestimate = [](auto... /*arguments*/) { elog(ERROR, "an index of json_view_ids cannot be scanned"); };
    routine->amoptions = [](Datum /*options*/, bool /*validate*/) -> bytea * { return nullptr; };
    routine->amvalidate = [](Oid /*operator_class*/) { return true; };
    return PointerGetDatum(routine);
}

Relation open_id_index(Relation table, AttrNumber id_column) {
    for (const Oid index_id : pg::each<Oid>(RelationGetIndexList(table))) {
        Relation index = index_open(index_id, AccessShareLock);
        if (index->rd_indam->aminsert == insert && index->rd_index->indisvalid &&
            index->rd_index->indkey.values[0] == id_column)
            return index;
        index_close(index, AccessShareLock);
    }
    return nullptr;
}

} // namespace

const pg::BatchInserter::Indexer id_indexer{insert, insert_batch};

void find_runs(Relation table, AttrNumber id_column, const DocumentSet &documents, std::vector<RowRun> &found) {
    const auto offer = [&](const RowRun &run) {
        if (documents.has_hash(run.id_hash))
            found.push_back(run);
    };

    if (Relation index = open_id_index(table, id_column)) {
        for_each_page(index, BUFFER_LOCK_SHARE, nullptr,
                      [&](Buffer buffer) { std::ranges::for_each(runs_on(BufferGetPage(buffer)), offer); });
        return index_close(index, AccessShareLock);
    }
    TupleTableSlot *slot = table_slot_create(table, nullptr);
    TableScanDesc scan = table_beginscan(table, GetActiveSnapshot(), 0, nullptr);
    while (table_scan_getnextslot(scan, ForwardScanDirection, slot)) {
        bool is_null = false;
        if (const Datum id = slot_getattr(slot, id_column, &is_null); !is_null)
            offer(run_of(id, &slot->tts_tid));
    }
    table_endscan(scan);
    ExecDropSingleTupleTableSlot(slot);
}

} // namespace jsonlake::materialize

JSONLAKE_SQL_FUNCTION(jsonlake_id_index_handler, jsonlake::materialize::handler)
