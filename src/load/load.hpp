#pragma once

namespace jsonlake::load {

// Defines the settings of jsonlake.load.
void initialize();

} // namespace jsonlake::load
