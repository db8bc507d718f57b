#include "materialize/prepared_view.hpp"

#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/sql.hpp"

extern "C" {
#include "access/sysattr.h"
#include "catalog/pg_operator.h"
#include "parser/parsetree.h"
#include "tcop/tcopprot.h"
}

namespace jsonlake::materialize {
namespace {

constexpr const char *source_text = "refresh of a materialized view";
constexpr size_t max_plans = 32;

MemoryContext views_context = nullptr;
std::map<Oid, PreparedView *> views; // by table

// The constant that tells a column scan which rows to read. Other plans suit only as many rows as they were made for.
Const *find_listed_rows(Plan *plan) {
    for (; plan != nullptr; plan = plan->lefttree) {
        for (Node *condition : pg::each<Node>(IsA(plan, CustomScan) ? plan->qual : NIL)) {
            const auto *test = IsA(condition, ScalarArrayOpExpr) ? castNode(ScalarArrayOpExpr, condition) : nullptr;
            if (test == nullptr || test->opno != TIDEqualOperator || !IsA(linitial(test->args), Var) ||
                !IsA(lsecond(test->args), Const))
                continue;
            Expr *column = get_tle_by_resno(castNode(CustomScan, plan)->custom_scan_tlist,
                                            linitial_node(Var, test->args)->varattno)
                               ->expr;
            if (IsA(column, Var) && castNode(Var, column)->varattno == SelfItemPointerAttributeNumber)
                return lsecond_node(Const, test->args);
        }
    }
    return nullptr;
}

} // namespace

PreparedView &PreparedView::of(const Definition &definition) {
    if (const auto known = views.find(definition.table); known != views.end())
        return *known->second;
    if (views_context == nullptr)
        views_context = AllocSetContextCreate(TopTransactionContext, "jsonlake views", ALLOCSET_DEFAULT_SIZES);
    MemoryContext caller_context = MemoryContextSwitchTo(views_context);
    const ViewQuery query = ViewQuery::of(definition.view);
    MemoryContextSwitchTo(caller_context);
    MemoryContext plans = AllocSetContextCreate(views_context, "jsonlake plans", ALLOCSET_DEFAULT_SIZES);
    return *(views[definition.table] = pg::make_owned<PreparedView>(views_context, query, plans));
}

void PreparedView::forget_all() {
    views.clear();
    if (views_context != nullptr)
        MemoryContextDelete(std::exchange(views_context, nullptr));
}

PlannedStmt *PreparedView::plan_for(collection::DayRange days, Datum tids) {
    if (const auto known = plans_.find(days.first); known != plans_.end())
        return known->second;
    PlannedStmt *plan = pg_plan_query(query_.restricted_to(days, tids), source_text, 0, nullptr);
    // Other days do not concern it, and planning it again for a new one would bring back the first list of rows.
    plan->invalItems = NIL;
    if (find_listed_rows(plan->planTree) == nullptr)
        return plan;
    if (plans_.size() == max_plans) {
        plans_.clear();
        MemoryContextReset(context_);
    }
    MemoryContext caller_context = MemoryContextSwitchTo(context_);
    plan = pg::copy_node(plan);
    MemoryContextSwitchTo(caller_context);
    return plans_[days.first] = plan;
}

void PreparedView::run(collection::DayRange days, Datum tids, DestReceiver *receiver) {
    PlannedStmt *plan = plan_for(days, tids);
    if (Const *rows = find_listed_rows(plan->planTree))
        rows->constvalue = tids;
    if (pg::run_plan(plan, source_text, receiver) != plan)
        elog(ERROR, "the plan of a materialized view was replaced");
}

} // namespace jsonlake::materialize
