#include "collection/replanning.hpp"

#include "collection/partitions.hpp"
#include "pg/hook.hpp"
#include "pg/list.hpp"
#include "pg/tree.hpp"

extern "C" {
#include "access/table.h"
#include "access/xact.h"
#include "optimizer/planner.h"
#include "utils/inval.h"
}

namespace jsonlake::collection {
namespace {

planner_hook_type next_planner;

// Of all the tables partitioned by date that a query reads.
int count_partitions(Query *query) {
    int count = 0;
    pg::any_node(pg::as_node(query), [&](Node *node) {
        if (!IsA(node, Query))
            return false;
        for (const RangeTblEntry *entry : pg::each<RangeTblEntry>(castNode(Query, node)->rtable)) {
            if (!entry->inh || !is_partitioned_by_date(*entry))
                continue;
            Relation table = table_open(entry->relid, NoLock);
            count += RelationGetPartitionDesc(table, true)->nparts;
            table_close(table, NoLock);
        }
        return false;
    });
    return count;
}

template <class... Rest>
PlannedStmt *plan_query(Query *query, Rest... rest) {
    const int partitions = IsolationUsesXactSnapshot() ? 0 : count_partitions(query);
    if (partitions == 0)
        return next_planner(query, rest...);

    // The planner scribbles on its input. Once is enough, since the second run has its locks already.
    PlannedStmt *plan = next_planner(pg::copy_node(query), rest...);
    AcceptInvalidationMessages();
    return count_partitions(query) == partitions ? plan : next_planner(query, rest...);
}

} // namespace

void install_replanning() {
    next_planner = pg::install_hook(planner_hook, plan_query, standard_planner);
}

} // namespace jsonlake::collection
