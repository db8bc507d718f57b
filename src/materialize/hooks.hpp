#pragma once

namespace jsonlake::materialize {

// Installs the hooks that keep materialized views right where no statement trigger fires.
void initialize();

} // namespace jsonlake::materialize
