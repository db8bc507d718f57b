// Brings materialized views up to date.
#pragma once

namespace jsonlake::materialize {

// Applies all logged changes to all views.
void refresh_changed();

} // namespace jsonlake::materialize
