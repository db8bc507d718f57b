#include "collection/missing_days.hpp"

#include "collection/partitions.hpp"
#include "pg/list.hpp"

extern "C" {
#include "access/parallel.h"
#include "access/table.h"
#include "access/xact.h"
#include "parser/parsetree.h"
#include "storage/predicate.h"
}

namespace jsonlake::collection {
namespace {

constexpr BlockNumber gap_page = 0;

BlockNumber page_of(Oid partition) {
    return gap_page + 1 + partition % MaxBlockNumber;
}

bool inserts_into(const PlanState *node, int table_index) {
    if (!IsA(node, ModifyTableState))
        return false;
    const auto *plan = castNode(ModifyTable, node->plan);
    return plan->operation == CMD_INSERT && plan->nominalRelation == static_cast<Index>(table_index);
}

bool is_insert_target(const QueryDesc *query, int table_index) {
    for (const PlanState *node : pg::each<PlanState>(query->estate->es_auxmodifytables))
        if (inserts_into(node, table_index))
            return true;
    return inserts_into(query->planstate, table_index);
}

} // namespace

void lock_missing_days(const QueryDesc *query) {
    if (!IsolationIsSerializable() || IsParallelWorker())
        return;
    const List *entries = query->plannedstmt->rtable;
    for (int index = 1; index <= list_length(entries); ++index) {
        const RangeTblEntry *entry = rt_fetch(index, entries);
        if (!is_partitioned_by_date(*entry) || is_insert_target(query, index))
            continue;
        Relation table = table_open(entry->relid, NoLock);
        PredicateLockPage(table, gap_page, query->snapshot);
        table_close(table, NoLock);
    }
}

void inherit_missing_day_locks(Relation table, Oid partition) {
    PredicateLockPageSplit(table, gap_page, page_of(partition));
}

void check_missing_day_locks(Relation table, Oid partition) {
    CheckForSerializableConflictIn(table, nullptr, page_of(partition));
}

} // namespace jsonlake::collection
