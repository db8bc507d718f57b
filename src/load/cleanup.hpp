// Removes the records of loads when they no longer apply.
#pragma once

namespace jsonlake::load {

// Has TRUNCATE of a collection clear its ledger, and DROP its history as well.
void install_cleanup();

} // namespace jsonlake::load
