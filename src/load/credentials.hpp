#pragma once

#include "access/target.hpp"

namespace jsonlake::load {

using access::authorize_read;

} // namespace jsonlake::load
