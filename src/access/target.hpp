// Who may read or write which location, and with which keys. Foreign servers and user mappings hold both.
#pragma once

#include "objectstore/store.hpp"
#include "pg/postgres.hpp"

namespace jsonlake::access {

struct Target {
    objectstore::Location location;
    objectstore::Credential credential;
};

// As a SQL function got them. Without `credential`, the usable server with the longest matching location is taken.
struct TargetArguments {
    NullableDatum location;
    NullableDatum source_date{.isnull = true};
    NullableDatum date_mask{.isnull = true};
    NullableDatum credential;
};

// These expand ${date}, and throw unless the current user has the right. They never longjmp.
Target authorize_read(const TargetArguments &arguments);
// The location is a folder: its key is empty, or is made to end in a slash.
Target authorize_write(const TargetArguments &arguments);

} // namespace jsonlake::access
