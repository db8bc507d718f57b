// Gets one version of an object over HTTP, and resumes where a transfer breaks.
#pragma once

#include "objectstore/channel.hpp"

namespace jsonlake::objectstore {

// Adds size and version to an object with a name and a key. Throws MissingKeyError if there is no such object.
Object describe(Channel &channel, Object object);

std::unique_ptr<Reader> download(Channel &channel, const Object &object);

} // namespace jsonlake::objectstore
