// Work on a whole materialized view: jsonlake.refresh, and the first filling.
#pragma once

#include "materialize/definition.hpp"

namespace jsonlake::materialize {

// Makes a view agree with its collection when its definition arrives, or notes where it does not. A restore may by then
// have brought any of the partitions of either, but each one whole.
void fill_missing_days(const Definition &definition);

// Rebuilds a view any of whose rows may be wrong, or leaves that to its next refresh if it is refreshed on demand.
void replace_outdated_rows(const Definition &definition);

} // namespace jsonlake::materialize
