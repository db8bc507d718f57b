#include "scan/node.hpp"

#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/tree.hpp"
#include "scan/settings.hpp"

extern "C" {
#include "access/parallel.h"
#include "catalog/objectaccess.h"
#include "catalog/pg_proc.h"
#include "executor/executor.h"
#include "storage/spin.h"
#include "utils/acl.h"
}

namespace jsonlake::scan {

struct SharedState {
    slock_t lock;
    ReadCounts worker_counts;
    ParallelClaims claims;
};

namespace {

// As the executor would when it prepared the functions that kernels and stages now stand for.
void check_functions(Node *expression) {
    pg::any_node(expression, [](Node *part) {
        return check_functions_in_node(
            part,
            [](Oid function, void * /*context*/) {
#if PG_VERSION_NUM >= 160000
                const AclResult result = object_aclcheck(ProcedureRelationId, function, GetUserId(), ACL_EXECUTE);
#else
                const AclResult result = pg_proc_aclcheck(function, GetUserId(), ACL_EXECUTE);
#endif
                if (result != ACLCHECK_OK)
                    aclcheck_error(result, OBJECT_FUNCTION, get_func_name(function));
                InvokeFunctionExecuteHook(function);
                return false;
            },
            nullptr);
    });
}

void begin_scan(CustomScanState *base, EState * /*estate*/, int flags) {
    ScanNode &node = ScanNode::of(base);
    node.plan = read_plan(castNode(CustomScan, base->ss.ps.plan));
    const ScanPlan &plan = node.plan;
    // The node has no current row. With this set, WHERE CURRENT OF would change nothing instead of saying so.
    base->ss.ss_currentRelation = nullptr;
    check_functions(pg::as_node(plan.outputs));
    for (const Function &function : plan.shape.functions)
        check_functions(function.call);

    node.pipeline = &Pipeline::build(plan.shape, &base->ss.ps);
    node.pipeline->set_eager(!plan.may_stop_early);
    node.producer = plan.groups ? make_group_producer(*node.pipeline, plan.outputs, plan.top)
                                : make_row_producer(*node.pipeline, plan.outputs, plan.top);
    if (column_scan == scan_required && node.pipeline->builds_documents() && (flags & EXEC_FLAG_EXPLAIN_ONLY) == 0)
        refuse_whole_documents(get_rel_name(plan.shape.source.relation),
                               "The query uses the document column other than through a path.");
}

void report_counts(ScanNode &node) {
    const uint64 removed = node.pipeline->rows_removed();
    InstrCountFiltered1(&node, static_cast<double>(removed - node.rows_removed));
    node.rows_removed = removed;
    node.counts = node.counts + node.pipeline->documents().take_counts();
    if (node.shared == nullptr || !IsParallelWorker())
        return;
    SpinLockAcquire(&node.shared->lock);
    node.shared->worker_counts = node.shared->worker_counts + std::exchange(node.counts, {});
    SpinLockRelease(&node.shared->lock);
}

TupleTableSlot *execute_scan(CustomScanState *base) {
    ScanNode &node = ScanNode::of(base);
    // Not before now, since pruning may need parameters that other nodes set.
    if (!std::exchange(node.has_begun, true)) {
        node.pipeline->begin(base->ss.ps.state->es_snapshot, node.shared != nullptr ? &node.shared->claims : nullptr);
        node.producer->begin();
    }
    TupleTableSlot *slot = base->ss.ps.ps_ResultTupleSlot;
    if (node.producer->next(slot))
        return slot;
    report_counts(node);
    return ExecClearTuple(slot);
}

void end_scan(CustomScanState *base) {
    ScanNode::of(base).producer->end();
    ScanNode::of(base).pipeline->end();
}

void rescan(CustomScanState *base) {
    report_counts(ScanNode::of(base));
    ScanNode::of(base).has_begun = false;
}

Size shared_size(CustomScanState *base, ParallelContext * /*context*/) {
    return offsetof(SharedState, claims) + ParallelClaims::size(ScanNode::of(base).plan.shape.source.partitions.size());
}

void reinitialize_shared(CustomScanState *base, ParallelContext * /*context*/, void *memory) {
    auto *shared = static_cast<SharedState *>(memory);
    std::memset(static_cast<void *>(&shared->claims), 0,
                ParallelClaims::size(ScanNode::of(base).plan.shape.source.partitions.size()));
}

void initialize_shared(CustomScanState *base, ParallelContext *context, void *memory) {
    auto *shared = ScanNode::of(base).shared = new (memory) SharedState{};
    SpinLockInit(&shared->lock);
    reinitialize_shared(base, context, memory);
}

// The last moment at which shared memory is there.
void shut_down(CustomScanState *base) {
    ScanNode &node = ScanNode::of(base);
    report_counts(node);
    if (node.shared == nullptr || IsParallelWorker())
        return;
    SpinLockAcquire(&node.shared->lock);
    node.counts = node.counts + node.shared->worker_counts;
    SpinLockRelease(&node.shared->lock);
    node.shared = nullptr;
}

template <auto Callback>
constexpr auto guarded = [](auto... arguments) { return pg::entry([&] { return Callback(arguments...); }); };

const CustomExecMethods execution_methods{
    .CustomName = scan_node_name,
    .BeginCustomScan = guarded<begin_scan>,
    .ExecCustomScan = guarded<execute_scan>,
    .EndCustomScan = guarded<end_scan>,
    .ReScanCustomScan = rescan,
    .EstimateDSMCustomScan = shared_size,
    .InitializeDSMCustomScan = initialize_shared,
    .ReInitializeDSMCustomScan = reinitialize_shared,
    .InitializeWorkerCustomScan = [](CustomScanState *base, shm_toc * /*toc*/,
                                     void *memory) { ScanNode::of(base).shared = static_cast<SharedState *>(memory); },
    .ShutdownCustomScan = shut_down,
    .ExplainCustomScan =
        [](CustomScanState *base, List *ancestors, ExplainState *explain) {
            pg::entry([&] { explain_scan(ScanNode::of(base), ancestors, explain); });
        },
};

} // namespace

const CustomScanMethods scan_plan_methods{
    .CustomName = scan_node_name,
    .CreateCustomScanState =
        [](CustomScan * /*plan*/) {
            auto *node = pg::allocate(ScanNode{});
            node->base.ss.ps.type = T_CustomScanState;
            node->base.methods = &execution_methods;
            return reinterpret_cast<Node *>(node);
        },
};

} // namespace jsonlake::scan
