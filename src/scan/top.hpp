// ORDER BY ... LIMIT: the scan leaves out the rows or groups that cannot be among the first.
#pragma once

#include "scan/accumulator.hpp"
#include "scan/compiler.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace jsonlake::scan {

// The first key of an ORDER BY that only the first rows of are wanted.
struct TopRows {
    Node *key; // null for groups, which go by `aggregate`
    Oid ordering_operator;
    bool nulls_first;
    Node *limit;
    Node *offset;       // or null
    int aggregate;      // an aggno
    bool is_descending; // for groups
};

// Only where nothing but the sort and the limit come after the scan, or after the grouping.
std::optional<TopRows> find_top_rows(PlannerInfo *root, const Path &scan);
std::optional<TopRows> find_top_groups(PlannerInfo *root);

class TopCount {
public:
    TopCount(Compiler &compiler, const TopRows &top)
        : limit_(compiler.constant(top.limit)),
          offset_(top.offset != nullptr ? compiler.constant(top.offset) : nullptr) {}

    // How many rows the limit reads, or zero if they are too many to be worth knowing.
    size_t wanted() const;

private:
    Operand *limit_;
    Operand *offset_;
};

// Narrows each batch of a stage.
class TopFilter {
public:
    static TopFilter *make(Compiler &compiler, Stage &stage, const TopRows &top);

    virtual ~TopFilter() = default;
    virtual void begin() = 0;
    virtual void apply(Stage &stage) = 0;
};

// Removes those of `groups` that `wanted` others surely come before. No other group may be merged with any of them.
void keep_top_groups(json::Buffer<uint32> &groups, size_t wanted, Accumulator &key, bool is_descending);

} // namespace jsonlake::scan
