// Plans in which the scan groups and aggregates in part, and core's aggregate node finishes.
#include "pg/list.hpp"
#include "pg/tree.hpp"
#include "scan/accumulator.hpp"
#include "scan/paths.hpp"
#include "scan/relabel.hpp"

extern "C" {
#include "executor/nodeHash.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "optimizer/planner.h"
#include "optimizer/prep.h"
#include "optimizer/tlist.h"
#include "utils/selfuncs.h"
#include "utils/typcache.h"
}

namespace jsonlake::scan {
namespace {

// In units of cpu_operator_cost, for each key or aggregate.
constexpr double row_cost = 0.2;
constexpr double group_cost = 6;
constexpr double distinct_value_cost = 2;

constexpr double max_group_share = 0.25;

// For each key or aggregate, with the room that tables leave for growth.
constexpr double group_bytes = 128;

struct Grouping {
    List *clauses;      // of SortGroupClause
    PathTarget *target; // of the final aggregate
    List *having;
    bool has_group_by;
};

// All that GROUP BY lists. The planner drops the clauses of those that a condition makes constant.
List *listed_keys(PlannerInfo *root) {
    return get_sortgrouplist_exprs(root->parse->groupClause, root->processed_tlist);
}

void add_parts(PathTarget *parts, Node *node, const List *keys) {
    if (IsA(node, Var) || IsA(node, PlaceHolderVar) || IsA(node, Aggref) || list_member(keys, node)) {
        add_new_column_to_pathtarget(parts, reinterpret_cast<Expr *>(node));
    } else if (!IsA(node, GroupingFunc)) {
        pg::any_child(node, [&](Node *child) {
            add_parts(parts, child, keys);
            return false;
        });
    }
}

// The keys, and then whatever else the target and HAVING are computed from: aggregates, and other columns.
PathTarget *parts_of(PlannerInfo *root, const Grouping &grouping) {
    PathTarget *parts = create_empty_pathtarget();
    List *others = list_copy(grouping.having);
    for (int i = 0; i < list_length(grouping.target->exprs); ++i) {
        auto *expression = static_cast<Expr *>(list_nth(grouping.target->exprs, i));
        const Index reference = get_pathtarget_sortgroupref(grouping.target, i);
        if (reference != 0 && get_sortgroupref_clause_noerr(reference, grouping.clauses) != nullptr)
            add_column_to_pathtarget(parts, expression, reference);
        else
            others = lappend(others, expression);
    }
    for (Node *other : pg::each<Node>(others))
        add_parts(parts, other, listed_keys(root));
    return set_pathtarget_cost_width(root, parts);
}

// A copy of the target in which each aggregate is changed.
template <class Change>
PathTarget *with_aggregates(PathTarget *target, const Change &change) {
    PathTarget *copy = copy_pathtarget(target);
    ListCell *cell = nullptr;
    foreach (cell, copy->exprs)
        if (IsA(lfirst(cell), Aggref))
            change(static_cast<Aggref *>(lfirst(cell) = pg::copy_node(lfirst_node(Aggref, cell))));
    return copy;
}

bool is_sortable(Node *expression) {
    return OidIsValid(lookup_type_cache(exprType(expression), TYPECACHE_LT_OPR)->lt_opr);
}

class AggregatePlanner {
public:
    AggregatePlanner(PlannerInfo *root, const Candidate &candidate, RelOptInfo *output, const Grouping &grouping)
        : root_(root), choice_{&candidate, true}, output_(output), grouping_(grouping),
          parts_(parts_of(root, grouping)) {}

    void add_paths(bool is_parallel_safe) {
        if (!classify_parts())
            return;
        const Candidate &candidate = *choice_.candidate;
        groups_ = keys_ != NIL ? estimate_num_groups(root_, keys_, candidate.rows, nullptr, nullptr) : 1;
        get_agg_clause_costs(root_, AGGSPLIT_FINAL_DESERIAL, &final_costs_);

        // The counts of distinct values are combined as any counts are.
        plain_parts_ = with_aggregates(parts_, [](Aggref *aggregate) { aggregate->aggdistinct = NIL; });
        PathTarget *partial = set_pathtarget_cost_width(root_, with_aggregates(plain_parts_, [](Aggref *aggregate) {
                                                            mark_partial_aggref(aggregate, AGGSPLIT_INITIAL_SERIAL);
                                                        }));
        RelOptInfo *rel = fetch_upper_rel(root_, UPPERREL_PARTIAL_GROUP_AGG, candidate.table->rel->relids);
        rel->consider_parallel = is_parallel_safe;
        rel->reltarget = partial;

        const double columns = list_length(parts_->exprs);
        const Cost cost =
            candidate.cost + whole_documents_cost(candidate) +
            candidate.rows *
                (kernel_cost(root_, inputs_) +
                 (columns * row_cost + list_length(choice_.distinct_counts) * distinct_value_cost) * cpu_operator_cost);
        const Cost per_group = cpu_tuple_cost + columns * group_cost * cpu_operator_cost;
        // Estimates of groups run high, and aggregating here loses little with many but gains much with few.
        const double likely = std::min(groups_, clamp_row_est(candidate.rows * max_group_share));
        add_serial_paths(rel, cost, per_group, likely);

        const int workers = parallel_workers(*candidate.table);
        if (workers > 0 && is_parallel_safe && choice_.distinct_counts == NIL) {
            const double each = clamp_row_est(std::min(likely, candidate.rows / parallel_share(workers)));
            double all = each * parallel_share(workers);
            Path *scan = make_scan_path(rel, partial, choice_, cost + all * per_group, each, workers);
            add_final_paths(rel, &create_gather_path(root_, rel, scan, partial, nullptr, &all)->path, groups_);
        }
    }

private:
    bool classify_parts() {
        for (Node *part : pg::each<Node>(parts_->exprs)) {
            if (varies_by_itself(part))
                return false;
            if (!IsA(part, Aggref)) {
                keys_ = lappend(keys_, part);
                continue;
            }
            const Aggref *aggregate = castNode(Aggref, part);
            if (!can_accumulate(aggregate))
                return false;
            for (const TargetEntry *argument : pg::each<TargetEntry>(aggregate->args))
                inputs_ = list_append_unique(inputs_, argument->expr);
            if (aggregate->aggfilter != nullptr)
                inputs_ = list_append_unique(inputs_, aggregate->aggfilter);
            if (aggregate->aggdistinct != NIL)
                choice_.distinct_counts = lappend_int(choice_.distinct_counts, aggregate->aggno);
        }
        inputs_ = list_concat_unique(inputs_, keys_);
        // Other columns make the scan's groups finer than the query's, whose distinct counts then do not add up.
        has_query_groups_ = list_difference(keys_, listed_keys(root_)) == NIL;
        if (choice_.distinct_counts != NIL && !has_query_groups_)
            return false;
        for (Node *key : pg::each<Node>(keys_))
            if (get_typlen(exprType(key)) < -1 || (choice_.distinct_counts != NIL && !is_sortable(key)))
                return false;
        return true;
    }

    // A scan that sees all rows, and has room for all groups, knows which of them can be among the first.
    void add_serial_paths(RelOptInfo *rel, Cost cost, Cost per_group, double rows) {
        Choice choice = choice_;
        double groups = groups_;
        bool are_whole = grouping_.has_group_by && has_query_groups_;
        for (Node *key : pg::each<Node>(keys_))
            are_whole &= equals_bytewise(exprType(key), exprCollation(key));
        if (are_whole && (choice.top = find_top_groups(root_)) && root_->tuple_fraction >= 1 &&
            groups * group_bytes * list_length(parts_->exprs) < static_cast<double>(get_hash_memory_limit())) {
            cost += rows * cpu_operator_cost;
            rows = groups = std::min(groups, root_->tuple_fraction);
        }
        add_final_paths(rel, make_scan_path(rel, rel->reltarget, choice, cost + rows * per_group, rows, 0), groups);
    }

    void add_final_path(Path *input, AggStrategy strategy, double groups) {
        const bool relabels = choice_.distinct_counts != NIL;
        Path *path =
            &create_agg_path(root_, output_, input, relabels ? plain_parts_ : grouping_.target, strategy,
                             root_->parse->hasAggs ? AGGSPLIT_FINAL_DESERIAL : AGGSPLIT_SIMPLE, grouping_.clauses,
                             relabels ? NIL : grouping_.having, &final_costs_, grouping_.clauses != NIL ? groups : 1)
                 ->path;
        add_path(output_, relabels ? make_relabel_path(root_, path, parts_, grouping_.target, grouping_.having) : path);
    }

    void add_final_paths(RelOptInfo *rel, Path *input, double groups) {
        if (grouping_.clauses == NIL)
            return add_final_path(input, grouping_.has_group_by ? AGG_SORTED : AGG_PLAIN, groups);
        if (grouping_is_hashable(grouping_.clauses))
            add_final_path(input, AGG_HASHED, groups);
        if (grouping_is_sortable(grouping_.clauses)) {
            List *order = make_pathkeys_for_sortclauses(root_, grouping_.clauses, root_->processed_tlist);
            add_final_path(order != NIL ? &create_sort_path(root_, rel, input, order, -1)->path : input, AGG_SORTED,
                           groups);
        }
    }

    PlannerInfo *root_;
    Choice choice_;
    RelOptInfo *output_;
    Grouping grouping_;
    PathTarget *parts_;
    PathTarget *plain_parts_ = nullptr;
    List *keys_ = NIL;
    List *inputs_ = NIL;
    bool has_query_groups_ = false;
    double groups_ = 1;
    AggClauseCosts final_costs_{};
};

const Candidate *candidate_for(PlannerInfo *root, RelOptInfo *input) {
    const Notes *notes = Notes::find(input);
    return notes != nullptr && !root->parse->hasTargetSRFs && root->parse->groupingSets == NIL ? notes->candidate
                                                                                               : nullptr;
}

} // namespace

void add_aggregate_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped, const GroupPathExtraData &extra) {
    const Query *query = root->parse;
    const Candidate *candidate = candidate_for(root, input);
    if (candidate == nullptr || (!query->hasAggs && query->groupClause == NIL))
        return;
#if PG_VERSION_NUM >= 160000
    List *clauses = root->processed_groupClause;
#else
    List *clauses = query->groupClause;
#endif
    AggregatePlanner(root, *candidate, grouped,
                     {clauses, grouped->reltarget, castNode(List, extra.havingQual), query->groupClause != NIL})
        .add_paths(grouped->consider_parallel);
}

void add_distinct_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct) {
    const Candidate *candidate = candidate_for(root, input);
#if PG_VERSION_NUM >= 160000
    List *clauses = root->processed_distinctClause;
#else
    List *clauses = root->parse->distinctClause;
#endif
    if (candidate != nullptr && clauses != NIL && !root->parse->hasDistinctOn)
        AggregatePlanner(root, *candidate, distinct, {clauses, input->reltarget, NIL, true})
            .add_paths(distinct->consider_parallel);
}

} // namespace jsonlake::scan
