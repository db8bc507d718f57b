// Reads a few pages of a table, through the scan's own kernels, which raise no errors.
#pragma once

#include "scan/candidate.hpp"

namespace jsonlake::scan {

// The rows that the sampled documents give.
double count_sampled_rows(const Lineage &lineage);

// A row of pg_statistic for an expression, or null if it has no kernel or the sample no rows.
HeapTuple analyze_sample(const Lineage &lineage, Node *expression, double total_rows);

} // namespace jsonlake::scan
