# A PGXS build. For a build outside the tree, run `make -f /path/to/Makefile` in an empty directory.
top := $(patsubst %/,%,$(dir $(abspath $(firstword $(MAKEFILE_LIST)))))

# These goals install what they need and then build under build/, so they must not depend on pg_config.
ifneq ($(filter test test-% lint bench demo demo-% freeze-format packages,$(MAKECMDGOALS)),)
include $(top)/test/developer.mk
else ifneq ($(filter dist deb,$(MAKECMDGOALS)),)
include $(top)/debian/package.mk
else

VPATH = $(top)

EXTENSION = jsonlake
EXTVERSION = 0.1
MODULE_big = jsonlake

SOURCES := $(patsubst $(top)/%,%,$(sort $(wildcard $(top)/src/*.cpp $(top)/src/*/*.cpp)))
OBJS = $(SOURCES:.cpp=.o)
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
EXTRA_CLEAN = $(OBJS:.o=.d)

# The tests get a cluster of their own, since the library must be preloaded.
REGRESS = $(basename $(notdir $(sort $(wildcard $(top)/sql/*.sql))))
REGRESS_OPTS = --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale \
	--temp-instance=tmp_check --temp-config=$(top)/test/installcheck.conf

LIBRARIES = simdjson libcurl libzstd libisal libcrypto pugixml fmt
LIBRARY_CFLAGS = $(shell pkg-config --cflags $(LIBRARIES))
LIBRARY_LIBS = $(shell pkg-config --libs $(LIBRARIES)) -pthread
SHLIB_LINK = $(LIBRARY_LIBS) -lstdc++

OPTIMIZE ?= -O3 -g
JSONLAKE_CXXFLAGS = -std=c++20 $(OPTIMIZE) -Wall -Wextra -Wshadow -Wno-missing-field-initializers $(WERROR) \
	-fPIC -fvisibility=hidden -fno-strict-aliasing -fwrapv -pthread -I$(top)/src $(LIBRARY_CFLAGS)

# GCC 12 sees an overflow that cannot happen in fmt 9's headers.
JSONLAKE_CXXFLAGS += -Wno-stringop-overflow

# The server's JIT has nothing to inline from here.
override with_llvm = no

PG_CONFIG ?= pg_config
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

# Sources have full paths. A search of the tree would also find objects built there for another server.
srcdir := $(top)
VPATH =
vpath %.control $(top)

# A server that was built elsewhere may name compilers that this machine lacks.
ifeq ($(shell command -v $(firstword $(CC))),)
CC = cc
CXX = c++
override CFLAGS =
endif

SERVER_CXXFLAGS = -isystem $(includedir_server) -idirafter $(includedir) -idirafter $(top)/src/pg/shim

src/%.o: $(top)/src/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(JSONLAKE_CXXFLAGS) $(SERVER_CXXFLAGS) -MMD -MP -c -o $@ $<

$(DATA_built): $(sort $(wildcard $(top)/sql/extension/*.sql))
	cat $^ > $@

-include $(OBJS:.o=.d)

include $(top)/test/programs.mk

endif
