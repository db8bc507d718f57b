#include "materialize/view_writer.hpp"

#include "pg/batch_inserter.hpp"
#include "pg/catalog.hpp"
#include "pg/sql.hpp"

#include <new>

extern "C" {
#include "access/table.h"
#include "catalog/pg_inherits.h"
#include "executor/executor.h"
#include "tcop/tcopprot.h"
#include "utils/date.h"
#include "utils/snapmgr.h"
}

namespace jsonlake::materialize {
namespace {

struct Receiver {
    DestReceiver base;
    Relation partition;
    pg::BatchInserter inserter;
};

bool have_same_columns(TupleDesc a, TupleDesc b) {
    if (a->natts != b->natts)
        return false;
    for (int i = 0; i < a->natts; ++i)
        if (TupleDescAttr(a, i)->atttypid != TupleDescAttr(b, i)->atttypid)
            return false;
    return true;
}

void start_receiving(DestReceiver *self, int /*operation*/, TupleDesc rows) {
    Relation partition = reinterpret_cast<Receiver *>(self)->partition;
    if (partition->rd_tableam != GetHeapamTableAmRoutine() || !have_same_columns(rows, RelationGetDescr(partition)))
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("\"%s\" is no longer a heap table with the columns of its view", RelationGetRelationName(partition)),
            errhint("Drop the materialized view and make it again."));
}

bool receive(TupleTableSlot *slot, DestReceiver *self) {
    slot_getallattrs(slot);
    reinterpret_cast<Receiver *>(self)->inserter.add(slot->tts_values, slot->tts_isnull);
    return true;
}

void run(Query *query, DestReceiver *receiver) {
    constexpr const char *source = "refresh of a materialized view";
    QueryDesc *execution = CreateQueryDesc(pg_plan_query(query, source, 0, nullptr), source, GetActiveSnapshot(),
                                           InvalidSnapshot, receiver, nullptr, nullptr, 0);
    ExecutorStart(execution, 0);
#if PG_VERSION_NUM >= 180000
    ExecutorRun(execution, ForwardScanDirection, 0);
#else
    ExecutorRun(execution, ForwardScanDirection, 0, true);
#endif
    ExecutorFinish(execution);
    ExecutorEnd(execution);
    FreeQueryDesc(execution);
}

// As the partition's own owner, since ALTER TABLE ... OWNER TO does not reach partitions.
void change_partition(const char *command, Oid partition, const char *condition = "",
                      std::initializer_list<pg::Argument> arguments = {}) {
    const char *sql = psprintf("%s %s %s", command, pg::qualified_name(partition), condition);
    pg::run_as(pg::relation_owner(partition), [&] { pg::execute(sql, arguments, GetActiveSnapshot()); });
}

} // namespace

ViewWriter::ViewWriter(Relation table, const Definition &definition, bool monthly)
    : table_(table), query_(ViewQuery::of(definition.view)), partitions_(table, monthly, "heap") {
    if (query_.collection() != definition.collection || !collection::is_partitioned_by_day(table, query_.day_column()))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("materialized view \"%s\" no longer matches its view", RelationGetRelationName(table)),
                errhint("Drop the materialized view and make it again."));
}

void ViewWriter::add(collection::DayRange days, Datum tids) {
    Relation partition = table_open(partitions_.ensure(days.first), NoLock);
    const auto ignore = [](DestReceiver * /*self*/) {};
    Receiver receiver{{receive, start_receiving, ignore, ignore, DestNone}, partition, pg::BatchInserter(partition)};
    run(query_.restricted_to(days, tids), &receiver.base);
    receiver.inserter.finish();
    table_close(partition, NoLock);
}

void ViewWriter::remove(json::Day day, Datum ids) {
    const Oid partition = collection::find_partition(table_, day);
    if (!OidIsValid(partition))
        return;
    const Oid table = RelationGetRelid(table_);
    change_partition("DELETE FROM", partition,
                     psprintf("WHERE %s = $1 AND %s = ANY ($2)", pg::quoted_column_name(table, query_.day_column()),
                              pg::quoted_column_name(table, query_.id_column())),
                     {{DATEOID, DateADTGetDatum(day)}, {TEXTARRAYOID, ids}});
}

void ViewWriter::clear_partition(const char *command, json::Day day) {
    if (const Oid partition = collection::find_partition(table_, day); OidIsValid(partition))
        change_partition(command, partition);
}

void ViewWriter::remove_all() {
    const List *partitions = find_inheritance_children(RelationGetRelid(table_), RowExclusiveLock);
    for (int i = 0; i < list_length(partitions); ++i)
        change_partition("DELETE FROM", list_nth_oid(partitions, i));
}

} // namespace jsonlake::materialize
