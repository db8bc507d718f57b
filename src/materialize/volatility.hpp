// Makes a view's expressions give the same values at any time, whoever writes the documents.
#pragma once

#include "pg/postgres.hpp"

namespace jsonlake::materialize {

// The name of something in a query or expression whose value may change even under fix_settings, or null.
const char *find_changing(Node *expression);

// Those that differ from place to place, as they were when the view was materialized.
struct LocalSettings {
    NameData time_zone;
    NameData date_style;
};

// Until the end of the enclosing pg::run_as.
void fix_settings(const LocalSettings &local);

} // namespace jsonlake::materialize
