#include "materialize/view_writer.hpp"

#include "materialize/statistics.hpp"
#include "materialize/volatility.hpp"
#include "pg/catalog.hpp"
#include "pg/memory.hpp"
#include "pg/scratch_context.hpp"
#include "pg/sql.hpp"

#include <new>

extern "C" {
#include "access/table.h"
#include "storage/bufmgr.h"
}

namespace jsonlake::materialize {
namespace {

bool have_same_columns(TupleDesc a, TupleDesc b) {
    if (a->natts != b->natts)
        return false;
    for (int i = 0; i < a->natts; ++i)
        if (TupleDescAttr(a, i)->atttypid != TupleDescAttr(b, i)->atttypid)
            return false;
    return true;
}

void require_match(bool matches, Relation table) {
    if (!matches)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("\"%s\" is no longer a heap table that matches its view", RelationGetRelationName(table)),
                errhint("Drop the materialized view and make it again."));
}

Oid find_partition(Oid table_id, json::Day day) {
    Relation table = try_table_open(table_id, AccessShareLock);
    if (table == nullptr)
        return InvalidOid;
    const Oid partition = collection::find_partition(table, day);
    table_close(table, NoLock);
    return partition;
}

} // namespace

template <class Body>
void ViewWriter::as_owner(Body body) {
    pg::run_as(table_->rd_rel->relowner, [&] {
        fix_settings(settings_);
        body();
    });
}

ViewWriter::ViewWriter(Relation table, const Definition &definition, collection::DayRange days, bool monthly)
    : table_(table), settings_(definition.settings), days_(days), monthly_(monthly), context_(CurrentMemoryContext) {
    as_owner([&] { view_ = &PreparedView::of(definition); });
    require_match(view_->query().collection() == definition.collection &&
                      collection::is_partitioned_by_day(table_, view_->query().day_column()),
                  table_);
    // Opening its indexes calls the functions in their expressions.
    if (const Oid partition = collection::find_partition(table_, days.first); OidIsValid(partition))
        as_owner([&] { open_partition(partition); });
}

void ViewWriter::open_partition(Oid partition) {
    MemoryContext caller_context = MemoryContextSwitchTo(context_);
    const ViewQuery &query = view_->query();
    partition_ = table_open(partition, RowExclusiveLock);
    require_match(partition_->rd_tableam == GetHeapamTableAmRoutine() &&
                      have_same_columns(query.columns(), RelationGetDescr(partition_)),
                  partition_);
    stored_ = pg::make_owned<StoredRows>(context_, partition_, query.id_column(), query.day_column());
    stored_->open();
    inserter_ = pg::allocate(pg::BatchInserter(partition_, nullptr, &id_indexer));
    MemoryContextSwitchTo(caller_context);
}

template <class Receive>
void ViewWriter::run(Datum tids, Receive receive) {
    struct Receiver {
        DestReceiver base;
        Receive receive;
    };
    const auto on_row = [](TupleTableSlot *row, DestReceiver *self) {
        pg::entry([&] { reinterpret_cast<Receiver *>(self)->receive(row); });
        return true;
    };
    const auto ignore = [](auto... /*arguments*/) {};
    Receiver receiver{{on_row, ignore, ignore, ignore, DestNone}, receive};
    as_owner([&] {
        using collection::PartitionMaker;
        if (partition_ == nullptr)
            open_partition(PartitionMaker(table_, monthly_, PartitionMaker::Kind::View).ensure(days_.first));
        pg::in_scratch_context([&] { view_->run(days_, tids, &receiver.base); });
    });
}

void ViewWriter::insert(TupleTableSlot *row) {
    slot_getallattrs(row);
    inserter_->check_constraints(row);
    inserter_->add(row->tts_values, row->tts_isnull);
}

void ViewWriter::add(Datum tids) {
    run(tids, [this](TupleTableSlot *row) { insert(row); });
}

void ViewWriter::remove_all() {
    if (stored_ != nullptr)
        stored_->remove_all();
}

void ViewWriter::locate(const DocumentSet &documents) {
    if (stored_ != nullptr && stored_->locate(documents))
        replacements_ = tuplestore_begin_heap(false, false, work_mem);
}

void ViewWriter::remove(std::span<const uint32> documents) {
    if (replacements_ != nullptr)
        stored_->remove(documents);
}

void ViewWriter::replace(std::span<const uint32> documents, Datum tids) {
    if (replacements_ == nullptr)
        return add(tids);
    stored_->begin_comparing(documents);
    run(tids, [this](TupleTableSlot *row) {
        if (!stored_->keep_equal(row))
            tuplestore_puttupleslot(replacements_, row);
    });
    stored_->remove_unequal();
}

bool ViewWriter::finish() {
    const bool has_conflict = stored_ != nullptr && stored_->has_conflict();
    if (stored_ != nullptr) {
        as_owner([&] {
            TupleTableSlot *row = MakeSingleTupleTableSlot(view_->query().columns(), &TTSOpsMinimalTuple);
            while (replacements_ != nullptr && !has_conflict &&
                   tuplestore_gettupleslot(replacements_, true, false, row))
                insert(row);
            ExecDropSingleTupleTableSlot(row);
            inserter_->finish();
        });
        count_changed_rows(RelationGetRelid(table_), RelationGetRelid(partition_),
                           inserter_->finished_rows() + stored_->removed());
        if (replacements_ != nullptr)
            tuplestore_end(replacements_);
        stored_->close();
        table_close(partition_, NoLock);
    }
    table_close(table_, NoLock);
    return !has_conflict;
}

// As the partition's own owner, since ALTER TABLE ... OWNER TO does not reach partitions.
void clear_partition(const Definition &definition, json::Day day, const char *command) {
    if (const Oid partition = find_partition(definition.table, day); OidIsValid(partition))
        pg::run_as(pg::relation_owner(partition),
                   [&] { pg::execute(psprintf("%s %s", command, pg::qualified_name(partition))); });
}

bool has_pages(Oid table, json::Day day) {
    Relation partition = try_table_open(find_partition(table, day), AccessShareLock);
    if (partition == nullptr)
        return false;
    const bool found = RelationGetNumberOfBlocks(partition) > 0;
    table_close(partition, AccessShareLock);
    return found;
}

} // namespace jsonlake::materialize
