// Brings materialized views up to date.
#pragma once

#include "materialize/definition.hpp"

namespace jsonlake::materialize {

// Applies all logged changes to all views.
void refresh_changed();

// Makes a view agree with its collection when its definition arrives. A restore may by then have brought any of the
// partitions of either, but each one whole.
void fill_missing_days(const Definition &definition);

} // namespace jsonlake::materialize
