// The backend's part of a load: stores the pipeline's segments with a row for each document.
#pragma once

#include "load/pipeline.hpp"

namespace jsonlake::load {

// Returns the number of documents.
uint64 write_all(Relation collection, Pipeline &pipeline);

} // namespace jsonlake::load
