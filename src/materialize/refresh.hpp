// Brings materialized views up to date.
#pragma once

namespace jsonlake::materialize {

// Takes all logged changes. Views that are refreshed by each statement follow them, and the others note them for later.
void refresh_changed();

} // namespace jsonlake::materialize
