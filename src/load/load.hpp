#pragma once

namespace jsonlake::load {

// Defines the settings of jsonlake.load, and installs its hooks.
void initialize();

} // namespace jsonlake::load
