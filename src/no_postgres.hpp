// Included last by the sources of the pure folders, which run on threads and link without a server.
#pragma once

#ifdef POSTGRES_H
#error "pure code must not include postgres.h"
#endif
