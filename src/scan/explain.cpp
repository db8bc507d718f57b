// What EXPLAIN says of the scan.
#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/node.hpp"

extern "C" {
#include "executor/executor.h"
#include "utils/ruleutils.h"
#if PG_VERSION_NUM >= 180000
#include "commands/explain_format.h"
#include "commands/explain_state.h"
#endif
}

namespace jsonlake::scan {
namespace {

bool needs_execution(const Shape &shape) {
    return std::ranges::any_of(shape.conditions, [](const Condition &condition) {
        return pg::any_node(condition.expression, [](Node *part) {
            return IsA(part, Param) && castNode(Param, part)->paramkind == PARAM_EXEC;
        });
    });
}

void explain_partitions(ScanNode &node, ExplainState *explain) {
    const std::span<const Oid> planned = node.plan.shape.source.partitions;
    std::span<const Oid> live = node.pipeline->documents().live_partitions();
    if (live.empty()) {
        bool can_prune = !needs_execution(node.plan.shape);
#if PG_VERSION_NUM >= 160000
        can_prune &= !explain->generic;
#endif
        live = can_prune ? node.pipeline->documents().prune() : planned;
    }

    List *names = NIL;
    for (const Oid partition : live)
        if (OidIsValid(partition))
            names = lappend(names, get_rel_name(partition));
    const int64 pruned = std::ssize(planned) - list_length(names);
    constexpr int max_names = 10;
    if (explain->format == EXPLAIN_FORMAT_TEXT && !explain->verbose && list_length(names) > max_names)
        names = list_make3(linitial(names), psprintf("%d more", list_length(names) - 2), llast(names));
    ExplainPropertyList("Partitions", names, explain);
    if (pruned > 0)
        ExplainPropertyInteger("Partitions Removed", nullptr, pruned, explain);
}

const char *why_no_kernel(Node *expression) {
    if (IsA(expression, FuncExpr))
        return psprintf("no kernel for this use of %s", get_func_name(castNode(FuncExpr, expression)->funcid));
    if (IsA(expression, OpExpr))
        return psprintf("no kernel for this use of %s", get_opname(castNode(OpExpr, expression)->opno));
    return "no kernel for this kind of expression";
}

} // namespace

void explain_scan(ScanNode &node, List *ancestors, ExplainState *explain) {
    List *context = set_deparse_context_plan(explain->deparse_cxt, node.base.ss.ps.plan, ancestors);
    const auto show = [&](Node *expression) {
        return deparse_expression(expression, context, explain->verbose, false);
    };
    const auto show_list = [explain](const char *label, List *items) {
        if (items != NIL)
            ExplainPropertyList(label, items, explain);
    };
    explain_partitions(node, explain);

    const Compiler &compiler = node.pipeline->compiler();
    List *paths = NIL;
    for (const std::string &path : compiler.paths_read())
        paths = lappend(paths, const_cast<char *>(path.c_str()));
    show_list("Paths", paths);
    if (node.pipeline->builds_documents())
        ExplainPropertyBool("Whole Documents", true, explain);

    List *keys = NIL;
    List *aggregates = NIL;
    const std::optional<TopRows> &top = node.plan.top;
    const char *top_key = top && top->key != nullptr ? show(top->key) : nullptr;
    for (Node *output : pg::each<Node>(node.plan.groups ? node.plan.outputs : NIL)) {
        if (!IsA(output, Aggref)) {
            keys = lappend(keys, show(output));
            continue;
        }
        const Aggref *call = castNode(Aggref, output);
        char *name = psprintf("%s%s", get_func_name(call->aggfnoid), call->aggdistinct != NIL ? " distinct" : "");
        aggregates = lappend(aggregates, name);
        top_key = top && top->aggregate == call->aggno ? name : top_key;
    }
    show_list("Group Key", keys);
    show_list("Aggregates", aggregates);
    if (top_key != nullptr)
        ExplainPropertyText(node.plan.groups ? "Top Groups By" : "Top Rows By", top_key, explain);

    List *fallbacks = NIL;
    for (Node *expression : pg::each<Node>(compiler.without_kernel()))
        fallbacks = lappend(fallbacks, psprintf("%s [%s]", show(expression), why_no_kernel(expression)));
    show_list("Row by Row", fallbacks);

    if (!explain->analyze)
        return;
    const ReadCounts counts = node.counts + node.pipeline->documents().take_counts();
    ExplainPropertyUInteger("Segments Read", nullptr, counts.segments, explain);
    ExplainPropertyUInteger("Segments Skipped", nullptr, counts.skipped_segments, explain);
    ExplainPropertyUInteger("Inline Documents", nullptr, counts.inline_documents, explain);
    if (explain->costs)
        ExplainPropertyUInteger("Column Data Read", "kB", (counts.bytes + 1023) / 1024, explain);
}

} // namespace jsonlake::scan
