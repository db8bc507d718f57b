// Builds the chain of stages for a table, the functions that unnest it and the conditions on them.
#pragma once

#include "scan/compiler.hpp"

namespace jsonlake::scan {

// A function in FROM, joined laterally to what comes before it.
struct Function {
    Index range_index;
    Node *call; // as for parse_unnesting
    bool is_outer;
    bool has_ordinality;
};

struct Condition {
    Node *expression;
    int functions_before; // it applies once this many have been joined
    bool is_match;        // it is in the ON clause of the last of those, an outer join
};

struct Shape {
    Source source;
    std::span<const Function> functions;
    std::span<const Condition> conditions; // in the order of evaluation
};

// Lives in the current memory context, as does all that is compiled with it.
class Pipeline {
public:
    // With no `parent`, it is for a sample: it then has no conditions, and no value in a document makes it fail.
    static Pipeline &build(const Shape &shape, PlanState *parent);

    // For pg::make_owned only.
    Pipeline(const Source &source, PlanState *parent)
        : once_(current_), documents_(once_, current_, source, CurrentMemoryContext),
          compiler_(documents_, source, parent) {}

    Compiler &compiler() { return compiler_; }
    DocumentStage &documents() { return documents_; }
    Stage &last() { return *last_; }

    void set_eager(bool eager);

    // Starts, or starts again. `claims` is null unless the scan is parallel.
    void begin(Snapshot snapshot, ParallelClaims *claims, BlockNumber sample_pages = 0);
    void end() { documents_.end(); }

    bool builds_documents() const { return builds_documents_ || compiler_.builds_documents(); }
    uint64 rows_removed() const;

private:
    UnnestStage &add_stage(bool is_outer, bool is_sample);
    void add_function(const Function &function, bool is_sample);
    void add_table(const Function &function, const Unnesting &unnesting, Locator &place, bool is_sample);
    Branch &add_branch(UnnestStage &stage, Locator &place, Unnesting::Kind kind, json_table::Level *level);
    void evaluate_for_errors(Index range_index, TupleDesc columns, AttrNumber attribute);
    void add_condition(const Condition &condition, const Source &source);

    CurrentSegment current_;
    OnceStage once_;
    DocumentStage documents_;
    Compiler compiler_;
    Stage *last_ = &documents_;
    std::vector<ItemPointerData> rows_;
    bool builds_documents_ = false;
};

// The tid[] of a condition `ctid = ANY (constant)`, or zero.
Datum listed_rows(Node *condition);

} // namespace jsonlake::scan
