#include "scan/relabel.hpp"

extern "C" {
#include "executor/executor.h"
#include "nodes/extensible.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
}

namespace jsonlake::scan {
namespace {

constexpr const char *node_name = "JsonlakeDistinctCounts";

PlanState *child_of(CustomScanState *node) {
    return static_cast<PlanState *>(linitial(node->custom_ps));
}

TupleTableSlot *next_row(ScanState *node) {
    TupleTableSlot *row = ExecProcNode(child_of(reinterpret_cast<CustomScanState *>(node)));
    return TupIsNull(row) ? nullptr : ExecCopySlot(node->ss_ScanTupleSlot, row);
}

// Not ExecScan, which during a recheck would look for a locked row of some table.
TupleTableSlot *execute(CustomScanState *node) {
    PlanState &state = node->ss.ps;
    while (TupleTableSlot *row = next_row(&node->ss)) {
        ResetExprContext(state.ps_ExprContext);
        state.ps_ExprContext->ecxt_scantuple = row;
        if (ExecQual(state.qual, state.ps_ExprContext))
            return state.ps_ProjInfo != nullptr ? ExecProject(state.ps_ProjInfo) : row;
        InstrCountFiltered1(node, 1);
    }
    return nullptr;
}

const CustomExecMethods execution_methods{
    .CustomName = node_name,
    .BeginCustomScan =
        [](CustomScanState *node, EState *estate, int flags) {
            auto *child = static_cast<Plan *>(linitial(castNode(CustomScan, node->ss.ps.plan)->custom_plans));
            node->custom_ps = list_make1(ExecInitNode(child, estate, flags));
        },
    .ExecCustomScan = execute,
    .EndCustomScan = [](CustomScanState *node) { ExecEndNode(child_of(node)); },
    .ReScanCustomScan =
        [](CustomScanState *node) {
            if (node->ss.ps.chgParam != nullptr)
                UpdateChangedParamSet(child_of(node), node->ss.ps.chgParam);
            ExecReScan(child_of(node));
        },
};

const CustomScanMethods plan_methods{
    .CustomName = node_name,
    .CreateCustomScanState =
        [](CustomScan * /*plan*/) {
            CustomScanState *node = makeNode(CustomScanState);
            node->methods = &execution_methods;
            return reinterpret_cast<Node *>(node);
        },
};

const CustomPathMethods path_methods{
    .CustomName = node_name,
    .PlanCustomPath =
        [](PlannerInfo * /*root*/, RelOptInfo * /*rel*/, CustomPath *path, List *outputs, List * /*clauses*/,
           List *children) {
            CustomScan *plan = makeNode(CustomScan);
            plan->methods = &plan_methods;
            plan->custom_plans = children;
            plan->custom_scan_tlist =
                make_tlist_from_pathtarget(static_cast<PathTarget *>(linitial(path->custom_private)));
            plan->scan.plan.qual = static_cast<List *>(lsecond(path->custom_private));
            plan->scan.plan.targetlist = outputs;
            return &plan->scan.plan;
        },
};

} // namespace

Path *make_relabel_path(PlannerInfo *root, Path *child, PathTarget *names, PathTarget *target, List *conditions) {
    CustomPath *relabel = makeNode(CustomPath);
    relabel->path = *child;
    relabel->path.type = T_CustomPath;
    relabel->path.pathtype = T_CustomScan;
    relabel->path.pathtarget = target;
    relabel->path.rows = clamp_row_est(child->rows * clauselist_selectivity(root, conditions, 0, JOIN_INNER, nullptr));
    relabel->custom_paths = list_make1(child);
    relabel->custom_private = list_make2(names, conditions);
    relabel->methods = &path_methods;
    return &relabel->path;
}

void register_relabel_node() {
    RegisterCustomScanMethods(&plan_methods);
}

} // namespace jsonlake::scan
