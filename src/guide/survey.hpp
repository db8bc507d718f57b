// Finds the paths of a collection's documents, or of given ones. Results live in the current memory context.
#pragma once

#include "guide/path_tree.hpp"

extern "C" {
#include "utils/array.h"
}

namespace jsonlake::guide {

struct MapOptions {
    ArrayType *layout; // of text, or null
    bool detect;
    bool must_match; // the layout is a user's, and not the paths of other documents
};

// Of the documents that the current role sees in the active snapshot. Returns the root.
const Path &survey_collection(Relation collection, DayRange days, MapOptions maps);

const Path &survey_documents(ArrayType *documents, MapOptions maps);

} // namespace jsonlake::guide
