// What the planner knows of a scan that would produce one of its relations.
#pragma once

#include "scan/pipeline.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace jsonlake::scan {

// A table that the scan can read, after plan-time pruning.
struct Table {
    RelOptInfo *rel;
    Source source;
    double documents;
    double heap_pages;
    double segment_pages;
};

// The table, or a function in FROM with all that leads to it: enough to take a sample of its rows.
struct Lineage {
    const Table *table;
    std::span<const Function> functions;
    uint64 fingerprint;
};

// The table, or a join of it with functions.
struct Candidate {
    const Table *table;
    std::span<const Function> functions;
    std::span<const Condition> conditions;
    List *outputs; // the relation's target, before core replaces it with the query's
    Cost cost;     // of all but making rows
    double rows;
};

// Kept with a relation, in the field that only foreign tables use otherwise.
struct Notes {
    const void *mark;
    const Table *table;
    const Lineage *lineage;
    const Candidate *candidate;
    double items;                // for a function: its rows for each call
    double share;                // and the part of them that passes its conditions
    RelOptInfo *without_indexes; // for a function: a copy of it, for the code that reads statistics
    PartitionScheme hidden_scheme;
    Node *last_sampled;
    HeapTuple last_statistics; // of that expression

    // Null if there are none.
    static Notes *find(const RelOptInfo *rel);
    static Notes &of(RelOptInfo *rel);
};

// The document column of a collection or of a table of the access method, and otherwise none.
AttrNumber scanned_column(Relation relation);

// Null if the relation is of another kind, or if any of its partitions is. Call it once sizes have been set.
const Table *describe_table(PlannerInfo *root, RelOptInfo *rel);
const Lineage *describe_lineage(PlannerInfo *root, RelOptInfo *rel);

// Corrects the size of a partition that has been neither vacuumed nor analyzed since it was filled.
void correct_size(Relation partition, RelOptInfo *rel);

// A copy in the current memory context, with one more element.
template <class T>
std::span<const T> appended(std::span<const T> items, const T &item) {
    const std::span<T> copy = pg::allocate_array<T>(items.size() + 1);
    *std::ranges::copy(items, copy.begin()).out = item;
    return copy;
}

Node *without_placeholders(Node *expression);

uint64 fingerprint_of(Node *expression);

} // namespace jsonlake::scan
