// A plan node that passes its child's rows on under other names.
//
// The scan counts distinct values itself, and core's final aggregate adds those counts up as it would plain ones. The
// nodes above still look for count(DISTINCT x), and this is where they find it.
#pragma once

#include "pg/postgres.hpp"

extern "C" {
#include "nodes/pathnodes.h"
}

namespace jsonlake::scan {

// `names` says what the child's columns are. The target and the conditions are computed from those.
Path *make_relabel_path(PlannerInfo *root, Path *child, PathTarget *names, PathTarget *target, List *conditions);

void register_relabel_node();

} // namespace jsonlake::scan
