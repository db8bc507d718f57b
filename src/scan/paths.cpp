#include "scan/paths.hpp"

#include "pg/list.hpp"
#include "pg/memory.hpp"
#include "pg/tree.hpp"
#include "scan/plan.hpp"
#include "scan/settings.hpp"
#include "scan/statistics.hpp"

extern "C" {
#include "catalog/pg_statistic.h"
#include "optimizer/clauses.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/pathnode.h"
#include "optimizer/paths.h"
#include "parser/parsetree.h"
#include "utils/array.h"
}

namespace jsonlake::scan {
namespace {

// In units of cpu_operator_cost, which stands for about 15 ns.
constexpr double document_cost = 0.5;
constexpr double item_cost = 0.1;
constexpr double value_cost = 0.2;
constexpr double decoded_byte_cost = 0.05;
constexpr double assembled_byte_cost = 0.1;
constexpr double segment_page_cost = 0.5; // a segment's directory and dictionaries, spread over its pages

// What a kernel costs, as a part of the function that it stands for.
constexpr double kernel_share = 0.15;

// About this many bytes of JSON go into a stored byte.
constexpr double compression = 4;

bool is_document(const Table &table, Node *node) {
    return IsA(node, Var) && static_cast<Index>(castNode(Var, node)->varno) == table.rel->relid &&
           (castNode(Var, node)->varattno == table.source.document_column || castNode(Var, node)->varattno == 0);
}

bool reads_document(const Table &table, Node *expression) {
    return pg::any_node(expression, [&](Node *part) { return is_document(table, part); });
}

bool needs_whole_document(const Table &table, Node *expression) {
    if (IsA(expression, NullTest) && IsA(castNode(NullTest, expression)->arg, Var))
        return false;
    return is_document(table, expression) || (!parse_access(expression) && pg::any_child(expression, [&](Node *child) {
               return needs_whole_document(table, child);
           }));
}

Cost assembly_cost(const Table &table) {
    const double bytes = compression * table.segment_pages * BLCKSZ / std::max(table.documents, 1.0);
    return (bytes + 500) * assembled_byte_cost * cpu_operator_cost;
}

// Text that has no dictionary must be decompressed.
Cost reading_cost(PlannerInfo *root, Node *value) {
    if (form_of(exprType(value)) != Form::Text)
        return value_cost * cpu_operator_cost;
    VariableStatData data;
    examine_variable(root, value, 0, &data);
    const auto *stats =
        data.statsTuple != nullptr ? reinterpret_cast<Form_pg_statistic>(GETSTRUCT(data.statsTuple)) : nullptr;
    const double bytes = stats != nullptr && stats->stadistinct < 0 ? stats->stawidth : 0;
    ReleaseVariableStats(data);
    return (value_cost + bytes * decoded_byte_cost) * cpu_operator_cost;
}

// The reason why the scan cannot compute these expressions, or null.
const char *find_obstacle(const Candidate &candidate, Node *expression) {
    const char *obstacle = nullptr;
    pg::any_node(expression, [&](Node *part) {
        if (IsA(part, Var) && castNode(Var, part)->varattno <= 0)
            obstacle = "The query uses whole rows or system columns.";
        if (!IsA(part, PlaceHolderVar))
            return obstacle != nullptr;
        const auto *placeholder = castNode(PlaceHolderVar, part);
        if (varies_by_itself(part))
            obstacle = "A subquery in FROM has a volatile expression or a subquery of its own.";
        // The scan computes it after the join, so it must be null where the function's columns are.
        const std::optional<Access> access = parse_access(part);
        Node *own = access ? pg::as_node(access->root) : bare(part);
        for (const Function &function : candidate.functions)
            if (function.is_outer && bms_is_member(static_cast<int>(function.range_index), placeholder->phrels) &&
                !(IsA(own, Var) && static_cast<Index>(castNode(Var, own)->varno) == function.range_index))
                obstacle = "An outer join must turn an expression into NULL.";
        return obstacle != nullptr;
    });
    return obstacle;
}

// As core orders them: cheap ones first, but none that might leak a value before those of row security.
void add_conditions(PlannerInfo *root, Candidate &candidate, List *clauses, bool are_matches) {
    const auto rank = [root](const ListCell &cell) {
        auto *clause = static_cast<RestrictInfo *>(cell.ptr_value);
        QualCost cost;
        cost_qual_eval_node(&cost, pg::as_node(clause), root);
        return std::pair(clause->leakproof && cost.per_tuple < 10 * cpu_operator_cost ? 0 : clause->security_level,
                         cost.per_tuple);
    };
    const std::span<ListCell> cells(list_head(list_copy(clauses)), list_length(clauses));
    for (auto next = cells.begin(); next != cells.end(); ++next)
        std::rotate(std::ranges::upper_bound(cells.begin(), next, rank(*next), {}, rank), next, next + 1);

    for (const ListCell &cell : cells) {
        auto *clause = static_cast<RestrictInfo *>(cell.ptr_value);
        candidate.conditions =
            appended(candidate.conditions,
                     {pg::as_node(clause->clause), static_cast<int>(candidate.functions.size()), are_matches});
        if (const Datum rows = listed_rows(pg::as_node(clause->clause))) {
            const double share = ARR_DIMS(DatumGetArrayTypeP(rows))[0] / std::max(candidate.rows, 1.0);
            candidate.cost *= std::min(share, 1.0);
            candidate.rows *= std::min(share, 1.0);
            continue;
        }
        candidate.cost += candidate.rows * kernel_cost(root, list_make1(clause->clause));
        if (candidate.functions.empty() && needs_whole_document(*candidate.table, pg::as_node(clause->clause)))
            candidate.cost += candidate.rows * assembly_cost(*candidate.table);
        candidate.rows *= clause_selectivity(root, pg::as_node(clause), 0, JOIN_INNER, nullptr);
    }
}

const char *find_obstacle(const Candidate &candidate) {
    for (const Condition &condition : candidate.conditions)
        if (const char *obstacle =
                listed_rows(condition.expression) == 0 ? find_obstacle(candidate, condition.expression) : nullptr)
            return obstacle;
    if (const char *obstacle = find_obstacle(candidate, pg::as_node(candidate.outputs)))
        return obstacle;
    return contain_subplans(pg::as_node(candidate.outputs)) ? "A branch of UNION ALL selects a subquery." : nullptr;
}

void add_row_paths(RelOptInfo *rel, const Candidate &made) {
    const Candidate *candidate = Notes::of(rel).candidate = pg::allocate(made);
    const Table &table = *candidate->table;
    const Cost per_row = cpu_tuple_cost / 2 + list_length(candidate->outputs) * cpu_operator_cost;
    const Cost documents = whole_documents_cost(*candidate);
    Cost cost = candidate->cost + documents + (documents > 0 && column_scan == scan_required ? disable_cost : 0);
    cost += rel->rows * per_row;

    add_path(rel, make_scan_path(rel, rel->reltarget, {candidate}, cost, rel->rows, 0));
    if (const int workers = parallel_workers(table); workers > 0 && rel->consider_parallel)
        add_partial_path(rel, make_scan_path(rel, rel->reltarget, {candidate}, cost,
                                             clamp_row_est(rel->rows / parallel_share(workers)), workers));
}

// How many rows one of core's scans applies its filter to, in each process.
double filtered_rows(Path *path) {
    double rows = 0;
    if (IsA(path, AppendPath) || IsA(path, MergeAppendPath)) {
        for (Path *part : pg::each<Path>(IsA(path, AppendPath) ? castNode(AppendPath, path)->subpaths
                                                               : castNode(MergeAppendPath, path)->subpaths))
            rows += filtered_rows(part) / (path->parallel_aware && !part->parallel_aware ? path->parallel_workers : 1);
        return rows;
    }
    Selectivity share = 1;
    if (Cost unused = 0; IsA(path, IndexPath) || IsA(path, BitmapHeapPath))
        cost_bitmap_tree_node(IsA(path, IndexPath) ? path : castNode(BitmapHeapPath, path)->bitmapqual, &unused,
                              &share);
    else if (path->pathtype != T_SeqScan)
        return path->rows;
    return path->parent->tuples * share / (path->parallel_aware ? parallel_share(path->parallel_workers) : 1);
}

// What it costs core to assemble a document, and which ones it assembles.
struct Assembly {
    Cost cost = 0;
    bool precedes_filter = false;
};

// Core has estimated its own paths without knowing the paths' statistics, or that documents must be assembled.
void correct_paths(RelOptInfo *rel, double rows_before, Assembly assembly) {
    for (List *paths : {rel->pathlist, rel->partial_pathlist}) {
        for (Path *path : pg::each<Path>(paths)) {
            if (path->param_info == nullptr || rel->rtekind != RTE_RELATION)
                path->rows = clamp_row_est(path->rows * rel->rows / std::max(rows_before, 1.0));
            path->total_cost +=
                std::max(path->rows, assembly.precedes_filter ? filtered_rows(path) : 0) * assembly.cost;
        }
        list_sort(paths, [](const ListCell *a, const ListCell *b) {
            return compare_path_costs(static_cast<Path *>(lfirst(a)), static_cast<Path *>(lfirst(b)), TOTAL_COST);
        });
    }
}

double selectivity(PlannerInfo *root, RelOptInfo *rel) {
    List *clauses = NIL;
    for (RestrictInfo *clause : pg::each<RestrictInfo>(rel->baserestrictinfo)) {
        clause->norm_selec = -1;
        clauses = lappend(clauses, clause->pseudoconstant ? pg::as_node(clause) : pg::as_node(clause->clause));
    }
    return clauselist_selectivity(root, clauses, 0, JOIN_INNER, nullptr);
}

// The scan cannot give a row again, as a recheck after a concurrent update needs.
const char *find_statement_obstacle(PlannerInfo *root, RelOptInfo *rel) {
    if (root->rowMarks != NIL || (root->parse->commandType != CMD_SELECT && root->parse->commandType != CMD_INSERT))
        return "The statement locks or changes rows.";
    if (planner_rt_fetch(rel->relid, root)->tablesample != nullptr || !bms_is_empty(rel->lateral_relids))
        return "The table is sampled, or refers to another laterally.";
    return nullptr;
}

} // namespace

int parallel_workers(const Table &table) {
    return compute_parallel_worker(table.rel, table.heap_pages + compression * table.segment_pages, -1,
                                   max_parallel_workers_per_gather);
}

double parallel_share(int workers) {
    constexpr double leader_time_per_worker = 0.3;
    return workers + (parallel_leader_participation ? std::max(1 - leader_time_per_worker * workers, 0.0) : 0);
}

Cost whole_documents_cost(const Candidate &candidate) {
    for (Node *output : pg::each<Node>(candidate.outputs))
        if (is_document(*candidate.table, output))
            return candidate.table->rel->rows * assembly_cost(*candidate.table);
    return 0;
}

Cost kernel_cost(PlannerInfo *root, List *expressions) {
    Cost cost = 0;
    const auto add = [&](auto &self, Node *node) -> bool {
        if (IsA(node, Var) || parse_access(node))
            cost += reading_cost(root, node);
        else
            pg::any_child(node, [&](Node *child) { return self(self, child); });
        return false;
    };
    for (Node *expression : pg::each<Node>(expressions))
        add(add, expression);
    QualCost functions;
    cost_qual_eval(&functions, expressions, root);
    return cost + kernel_share * functions.per_tuple;
}

Path *make_scan_path(RelOptInfo *rel, PathTarget *target, const Choice &choice, Cost cost, double rows, int workers) {
    CustomPath *scan = makeNode(CustomPath);
    scan->flags = CUSTOMPATH_SUPPORT_PROJECTION;
    scan->methods = &scan_path_methods;
    scan->custom_private = list_make1(pg::allocate(choice));

    Path &path = scan->path;
    path.pathtype = T_CustomScan;
    path.parent = rel;
    path.pathtarget = target;
    path.parallel_aware = workers > 0;
    path.parallel_safe = rel->consider_parallel;
    path.parallel_workers = workers;
    path.rows = rows;
    path.total_cost = workers > 0 ? cost / parallel_share(workers) : cost;
    path.startup_cost = choice.groups ? path.total_cost : 0;
    if (!enable_seqscan && column_scan != scan_required) {
#if PG_VERSION_NUM >= 180000
        path.disabled_nodes = 1;
#else
        path.startup_cost += disable_cost;
        path.total_cost += disable_cost;
#endif
    }
    return &path;
}

void add_table_paths(PlannerInfo *root, RelOptInfo *rel) {
    const Lineage *lineage = describe_lineage(root, rel);
    if (lineage == nullptr)
        return;
    const Table &table = *lineage->table;
    offer_expression_statistics(root, rel);
    rel->tuples = table.documents;
    const double rows_before = std::exchange(rel->rows, clamp_row_est(table.documents * selectivity(root, rel)));

    Candidate candidate{.table = &table, .outputs = list_copy(rel->reltarget->exprs), .rows = table.documents};
    candidate.cost = table.heap_pages * seq_page_cost / 10 + table.documents * document_cost * cpu_operator_cost;
    add_conditions(root, candidate, rel->baserestrictinfo, false);
    const auto is_read = [&](const Condition &condition) { return reads_document(table, condition.expression); };
    const bool filters_documents = std::ranges::any_of(candidate.conditions, is_read);
    const bool reads_documents = filters_documents || reads_document(table, pg::as_node(candidate.outputs));
    candidate.cost += reads_documents ? table.segment_pages * segment_page_cost * cpu_operator_cost : 0;
    candidate.rows = rel->rows;
    correct_paths(rel, rows_before, {reads_documents ? assembly_cost(table) : 0, filters_documents});

    const bool is_required = column_scan == scan_required && reads_documents;
    const char *obstacle = find_statement_obstacle(root, rel);
    if (obstacle != nullptr || (obstacle = find_obstacle(candidate)) != nullptr) {
        if (is_required && root->parse->commandType == CMD_SELECT)
            refuse_whole_documents(get_rel_name(table.source.relation), obstacle);
        return;
    }
    if (is_required)
        rel->pathlist = rel->partial_pathlist = NIL;
    add_row_paths(rel, candidate);

    // For a partitioned table that is all of a query's FROM, core would throw these paths away and append its own.
    if (bms_equal(root->all_baserels, rel->relids))
        Notes::of(rel).hidden_scheme = std::exchange(rel->part_scheme, nullptr);
}

void finish_paths(PlannerInfo *root) {
    for (RelOptInfo *rel : std::span(root->simple_rel_array, root->simple_rel_array_size))
        if (Notes *notes = Notes::find(rel); notes != nullptr && notes->hidden_scheme != nullptr)
            rel->part_scheme = std::exchange(notes->hidden_scheme, nullptr);
}

void finish_joins(PlannerInfo *root) {
    for (RelOptInfo *rel : std::span(root->simple_rel_array, root->simple_rel_array_size))
        if (const Notes *notes = Notes::find(rel); notes != nullptr && notes->items > 0)
            rel->rows = clamp_row_est(notes->lineage->table->rel->rows /
                                      std::max(notes->lineage->table->documents, 1.0) * rel->tuples * notes->share);
}

void size_function(PlannerInfo *root, RelOptInfo *rel) {
    const Lineage *lineage = !IS_DUMMY_REL(rel) ? describe_lineage(root, rel) : nullptr;
    if (lineage == nullptr)
        return;
    offer_expression_statistics(root, rel);
    // Distinct counts go by `tuples`, which for a function is otherwise the rows of one call.
    const double items = items_per_row(*lineage);
    rel->tuples = clamp_row_est(total_rows(*lineage));
    const double share = selectivity(root, rel);
    const double rows_before = std::exchange(rel->rows, clamp_row_est(items * share));
    Notes::of(rel).items = items;
    Notes::of(rel).share = share;
    correct_paths(rel, rows_before, {});
    for (Path *path : pg::each<Path>(rel->pathlist))
        path->total_cost += items * (rel->max_attr + 1) * cpu_tuple_cost;

    // Core never runs JSON_TABLE in a worker, but the scan can.
    rel->consider_parallel |= rel->rtekind == RTE_TABLEFUNC && lineage->table->rel->consider_parallel &&
                              is_parallel_safe(root, pg::as_node(rel->baserestrictinfo)) &&
                              is_parallel_safe(root, pg::as_node(rel->reltarget->exprs));
}

void add_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
                    List *clauses) {
    const Notes *before = Notes::find(outer);
    const Notes *added = Notes::find(inner);
    if (before == nullptr || before->candidate == nullptr || added == nullptr || added->lineage == nullptr ||
        added->lineage->functions.empty() || added->lineage->table != before->candidate->table ||
        join->fdw_private != nullptr || (type != JOIN_INNER && type != JOIN_LEFT) ||
        !bms_is_empty(join->lateral_relids))
        return;

    Function function = added->lineage->functions.back();
    function.is_outer = type == JOIN_LEFT;
    List *matches = NIL;
    List *filters = NIL;
    (function.is_outer ? matches : filters) = list_copy(inner->baserestrictinfo);
    for (RestrictInfo *clause : pg::each<RestrictInfo>(clauses)) {
        List *&kind = function.is_outer && !RINFO_IS_PUSHED_DOWN(clause, join->relids) ? matches : filters;
        kind = lappend(kind, clause);
    }
    // A row of nulls for a failed match can be added only by the function's first stage.
    if (const json_table::Table *table = matches != NIL ? parse_unnesting(function.call)->table : nullptr)
        if (!table->root().nested().empty())
            return;

    Candidate candidate = *before->candidate;
    const double parents = candidate.rows;
    candidate.functions = appended(candidate.functions, function);
    candidate.outputs = list_copy(join->reltarget->exprs);
    candidate.rows *= added->items;
    candidate.cost += (parents + candidate.rows) * item_cost * cpu_operator_cost;
    add_conditions(root, candidate, matches, true);
    add_conditions(root, candidate, filters, false);
    if (find_obstacle(candidate) != nullptr)
        return;

    // The function's own estimate is a whole number of at least one for each call.
    if (!function.is_outer)
        join->rows = clamp_row_est(join->rows * added->items * added->share / inner->rows);
    candidate.rows = join->rows;
    add_row_paths(join, candidate);
}

} // namespace jsonlake::scan
