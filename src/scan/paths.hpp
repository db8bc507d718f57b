// Offers the planner the scan: for a table, for its joins with functions, and for aggregates over either.
#pragma once

#include "scan/candidate.hpp"
#include "scan/top.hpp"

namespace jsonlake::scan {

void add_table_paths(PlannerInfo *root, RelOptInfo *rel);

// Gives a function in FROM the size that it really has.
void size_function(PlannerInfo *root, RelOptInfo *rel);

void add_join_paths(PlannerInfo *root, RelOptInfo *join, RelOptInfo *outer, RelOptInfo *inner, JoinType type,
                    List *clauses);

// Once all joins are planned, a function's rows are those of all its calls, as estimates of groups assume.
void finish_joins(PlannerInfo *root);

void add_aggregate_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *grouped, const GroupPathExtraData &extra);
void add_distinct_paths(PlannerInfo *root, RelOptInfo *input, RelOptInfo *distinct);

// Undoes what add_table_paths has hidden from the planner.
void finish_paths(PlannerInfo *root);

// What a path of the scan stands for.
struct Choice {
    const Candidate *candidate;
    bool groups;
    List *distinct_counts;      // the aggno of each count that is of distinct values
    std::optional<TopRows> top; // of groups
};

// `cost` is for all rows together. A parallel path does its share of them, and gives `rows` in each process.
Path *make_scan_path(RelOptInfo *rel, PathTarget *target, const Choice &choice, Cost cost, double rows, int workers);

// How many workers the table is worth, and how many processes' worth of work they and the leader do.
int parallel_workers(const Table &table);
double parallel_share(int workers);

// Of computing the expressions for one row with kernels.
Cost kernel_cost(PlannerInfo *root, List *expressions);

// Of assembling the documents, if the outputs have them.
Cost whole_documents_cost(const Candidate &candidate);

} // namespace jsonlake::scan
