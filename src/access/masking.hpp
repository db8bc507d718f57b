// Keeps the secrets that users write into statements out of the server's log and out of pg_stat_activity.
#pragma once

namespace jsonlake::access {

void initialize();

// Reports the current statement anew, without its secrets. Never longjmps.
void mask_activity();

} // namespace jsonlake::access
