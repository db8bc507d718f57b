// Keeps the secrets that users write into statements out of the server's log and out of pg_stat_activity.
#pragma once

namespace jsonlake::access {

void initialize();

// A copy in the current memory context with secrets masked. Null if `text` is null or holds no secret, or if memory has
// run out: this serves while errors are reported, so it cannot fail.
char *redacted_copy(const char *text) noexcept;

// Reports the current statement anew, without its secrets. Never longjmps.
void mask_activity();

} // namespace jsonlake::access
