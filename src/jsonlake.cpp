#include "access/masking.hpp"
#include "collection/hooks.hpp"
#include "json_table/serial_plans.hpp"
#include "load/load.hpp"
#include "materialize/hooks.hpp"
#include "pg/postgres.hpp"
#include "scan/settings.hpp"

extern "C" {
#include "utils/guc.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void
_PG_init(); // NOLINT(bugprone-reserved-identifier,readability-identifier-naming,readability-redundant-declaration)
}

void _PG_init() {
    jsonlake::access::initialize();
    jsonlake::collection::initialize();
    jsonlake::json_table::initialize();
    jsonlake::scan::initialize();
    jsonlake::materialize::initialize();
    jsonlake::load::initialize();
    MarkGUCPrefixReserved("jsonlake");
}
