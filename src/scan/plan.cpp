#include "scan/plan.hpp"

#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/paths.hpp"

extern "C" {
#include "nodes/makefuncs.h"
#include "optimizer/clauses.h"
#include "optimizer/optimizer.h"
#include "optimizer/tlist.h"
}

namespace jsonlake::scan {
namespace {

// The positions in custom_exprs.
enum Expressions : uint8_t { function_calls, top_expressions, parameters };

// Plans are copied and sent to workers as nodes, so plain data travels as the bytes of a constant.
template <class T>
Const *pack(std::span<const T> items) {
    static_assert(std::is_trivially_copyable_v<T>);
    return makeConst(BYTEAOID, -1, InvalidOid, -1,
                     pg::varlena_datum({reinterpret_cast<const char *>(items.data()), items.size_bytes()}), false,
                     false);
}

template <class T>
std::span<T> unpack(const List *constants, int position) {
    const std::string_view bytes = pg::varlena_bytes(list_nth_node(Const, constants, position)->constvalue);
    const std::span<T> items = pg::allocate_array<T>(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char *>(items.data()), bytes.size());
    return items;
}

// The positions in custom_private. Pointers in the packed structures are void, and are set again when they are read.
enum Private : uint8_t { header, partitions, days, functions, conditions, distinct_counts };

struct Header {
    Source source;
    bool groups;
    bool may_stop_early;
    TopRows top;
};

// The columns of the row that the node is taken to scan.
class ScanColumns {
public:
    void add(Node *expression) {
        if (!(IsA(expression, Var) && find(castNode(Var, expression)) != nullptr))
            columns_ = add_to_flat_tlist(columns_, list_make1(expression));
    }

    // A column has one entry, so its Vars must agree in which outer joins may have nulled them.
    Node *refer(Node *expression) {
        return pg::replace_nodes(without_placeholders(expression), [this](Node *part) -> Node * {
            if (!IsA(part, Var))
                return nullptr;
            add(part);
            return pg::copy_node(find(castNode(Var, part)));
        });
    }

    List *list() const { return columns_; }

private:
    Node *find(const Var *variable) const {
        for (const TargetEntry *column : pg::each<TargetEntry>(columns_))
            if (const auto *known = IsA(column->expr, Var) ? castNode(Var, column->expr) : nullptr;
                known != nullptr && known->varno == variable->varno && known->varattno == variable->varattno)
                return pg::as_node(column->expr);
        return nullptr;
    }

    List *columns_ = NIL;
};

Plan *make_plan(PlannerInfo *root, RelOptInfo * /*rel*/, CustomPath *path, List *outputs, List * /*clauses*/,
                List * /*children*/) {
    const Choice &choice = *static_cast<Choice *>(linitial(path->custom_private));
    const Candidate &candidate = *choice.candidate;
    const Source &source = candidate.table->source;
    CustomScan *plan = makeNode(CustomScan);
    plan->methods = &scan_plan_methods;
    plan->flags = path->flags;
    plan->scan.scanrelid = source.range_index;
    plan->scan.plan.targetlist = outputs;

    ScanColumns columns;
    for (Node *output : pg::each<Node>(choice.groups ? path->path.pathtarget->exprs : candidate.outputs))
        columns.add(output);
    // Core looks for parameters everywhere but in those columns.
    List *used_parameters = NIL;
    pg::any_node(pg::as_node(columns.list()), [&](Node *part) {
        used_parameters = IsA(part, Param) ? lappend(used_parameters, part) : used_parameters;
        return false;
    });

    List *calls = NIL;
    for (const Function &function : candidate.functions)
        calls = lappend(calls, columns.refer(function.call));
    for (const Condition &condition : candidate.conditions)
        plan->scan.plan.qual = lappend(plan->scan.plan.qual, columns.refer(condition.expression));
    const std::optional<TopRows> top = choice.groups ? choice.top : find_top_rows(root, path->path);
    List *top_parts = top ? list_make3(columns.refer(top->key), top->limit, top->offset) : NIL;
    // With no columns at all, core would take the node for a scan of the table's own.
    if (columns.list() == NIL)
        columns.add(pg::as_node(makeNullConst(INT4OID, -1, InvalidOid)));

    const Query *query = root->parse;
    const bool takes_all = query->hasAggs || query->groupClause != NIL || query->sortClause != NIL;
    const Header head{source, choice.groups, root->tuple_fraction > 0 && !takes_all && !choice.groups,
                      top.value_or(TopRows{})};
    plan->custom_scan_tlist = columns.list();
    plan->custom_exprs = list_make3(calls, top_parts, used_parameters);
    plan->custom_private = lappend(list_make5(pack(std::span(&head, 1)), pack(source.partitions), pack(source.days),
                                              pack(candidate.functions), pack(candidate.conditions)),
                                   choice.distinct_counts);
    return &plan->scan.plan;
}

Node *resolve(void *expression, const CustomScan *plan) {
    return pg::replace_nodes(static_cast<Node *>(expression), [plan](Node *part) -> Node * {
        if (!IsA(part, Var))
            return nullptr;
        const Var *variable = castNode(Var, part);
        if (variable->varno == INDEX_VAR)
            return resolve(list_nth_node(TargetEntry, plan->custom_scan_tlist, variable->varattno - 1)->expr, plan);
        return pg::as_node(makeVar(variable->varno, variable->varattno, variable->vartype, variable->vartypmod,
                                   variable->varcollid, 0));
    });
}

} // namespace

const CustomPathMethods scan_path_methods{.CustomName = scan_node_name, .PlanCustomPath = [](auto... arguments) {
                                              return pg::entry([&] { return make_plan(arguments...); });
                                          }};

ScanPlan read_plan(const CustomScan *plan) {
    const List *packed = plan->custom_private;
    const auto expression = [plan](Expressions list, int position) {
        return resolve(list_nth(static_cast<List *>(list_nth(plan->custom_exprs, list)), position), plan);
    };
    Header head = unpack<Header>(packed, header).front();
    const Index range_offset = plan->scan.scanrelid - std::exchange(head.source.range_index, plan->scan.scanrelid);
    head.source.partitions = unpack<Oid>(packed, partitions);
    head.source.days = unpack<collection::DayRange>(packed, days);

    const std::span<Function> all_functions = unpack<Function>(packed, functions);
    for (int i = 0; Function & function : all_functions) {
        function.range_index += range_offset;
        function.call = expression(function_calls, i++);
    }
    const std::span<Condition> all_conditions = unpack<Condition>(packed, conditions);
    for (int i = 0; Condition & condition : all_conditions)
        condition.expression = resolve(list_nth(plan->scan.plan.qual, i++), plan);

    ScanPlan result{{head.source, all_functions, all_conditions}, NIL, head.groups, head.may_stop_early};
    for (const TargetEntry *output : pg::each<TargetEntry>(plan->scan.plan.targetlist)) {
        Node *resolved = resolve(output->expr, plan);
        if (IsA(resolved, Aggref) &&
            list_member_int(static_cast<List *>(list_nth(packed, distinct_counts)), castNode(Aggref, resolved)->aggno))
            castNode(Aggref, resolved)->aggdistinct = list_make1(makeNode(SortGroupClause));
        result.outputs = lappend(result.outputs, resolved);
    }
    if (OidIsValid(head.top.ordering_operator)) {
        head.top.key = expression(top_expressions, 0);
        head.top.limit = expression(top_expressions, 1);
        head.top.offset = expression(top_expressions, 2);
        result.top = head.top;
    }
    return result;
}

} // namespace jsonlake::scan
