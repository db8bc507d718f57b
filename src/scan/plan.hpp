// The scan's plan node: how a chosen path is written into it, and read back for execution.
//
// Core treats the node as a scan of a row that has the columns of custom_scan_tlist. That row is never formed. The
// executor puts each column's definition back in its place, and compiles the whole expressions.
#pragma once

#include "scan/producer.hpp"

extern "C" {
#include "nodes/extensible.h"
}

namespace jsonlake::scan {

constexpr const char *scan_node_name = "JsonlakeScan";

extern const CustomPathMethods scan_path_methods;
extern const CustomScanMethods scan_plan_methods;

struct ScanPlan {
    Shape shape;
    List *outputs;
    bool groups;
    bool may_stop_early;
    std::optional<TopRows> top;
};

ScanPlan read_plan(const CustomScan *plan);

} // namespace jsonlake::scan
