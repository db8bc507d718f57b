// PostgreSQL's basic headers, made fit for C++. Include it before any other header of the server.
#pragma once

// c.h may define gettext as a macro, which breaks this header if the standard library includes it later.
#include <libintl.h>

extern "C" {
#include "postgres.h"

// Before version 16 this is empty, and the library is built with hidden visibility.
#undef PGDLLEXPORT
#define PGDLLEXPORT __attribute__((visibility("default")))

#include "access/transam.h"
#include "catalog/catalog.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "nodes/pg_list.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/rel.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

// port.h renames these, which breaks their std:: forms.
#undef fprintf
#undef printf
#undef qsort
#undef snprintf
#undef sprintf
#undef strerror
#undef vfprintf
#undef vprintf
#undef vsnprintf
#undef vsprintf
