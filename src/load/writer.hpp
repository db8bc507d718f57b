// The backend's part of a load: stores the pipeline's segments with a row for each document.
#pragma once

#include "load/intake.hpp"

namespace jsonlake::load {

// What to do with a document whose id its day has already.
enum class OnDuplicate : uint8_t { Error, Skip, Replace };

// Returns the number of documents.
uint64 write_all(Relation collection, Intake &intake, OnDuplicate on_duplicate);

} // namespace jsonlake::load
