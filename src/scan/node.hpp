// The scan's executor node.
#pragma once

#include "scan/plan.hpp"

extern "C" {
#include "commands/explain.h"
}

namespace jsonlake::scan {

struct SharedState;

struct ScanNode {
    CustomScanState base;
    ScanPlan plan;
    Pipeline *pipeline;
    Producer *producer;
    bool has_begun;
    SharedState *shared;
    ReadCounts counts; // in the leader, also those of the workers once they are done
    uint64 rows_removed;

    static ScanNode &of(CustomScanState *node) { return *reinterpret_cast<ScanNode *>(node); }
};

void explain_scan(ScanNode &node, List *ancestors, ExplainState *explain);

} // namespace jsonlake::scan
