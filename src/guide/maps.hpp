// Tells objects whose keys are data from those whose keys name fields. docs/discovery.md states the rules.
#pragma once

#include "guide/path_tree.hpp"

namespace jsonlake::guide {

// If the objects at a path are maps, the members that are nevertheless fields.
std::optional<std::vector<const Path *>> fields_of_map(const Path &path);

} // namespace jsonlake::guide
