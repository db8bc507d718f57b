# The test suite's C++ programs, and clang-tidy. The main Makefile includes this to share its objects and flags.

objects_of = $(patsubst $(top)/%.cpp,%.o,$(sort $(wildcard $(addprefix $(top)/,$(1)))))

PURE_OBJS := $(call objects_of,src/json/*.cpp src/segment/*.cpp src/objectstore/*.cpp)
UNIT_TEST_OBJS := $(call objects_of,test/unit/*.cpp)
GENERATOR_OBJS := $(call objects_of,test/generator/*.cpp)
FUZZER_OBJS := $(call objects_of,test/fuzz/*.cpp)
TEST_OBJS = $(UNIT_TEST_OBJS) $(GENERATOR_OBJS) $(FUZZER_OBJS)

test/%.o: $(top)/test/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(JSONLAKE_CXXFLAGS) -MMD -MP -c -o $@ $<

unit_tests: $(UNIT_TEST_OBJS) $(PURE_OBJS)
	$(CXX) $(OPTIMIZE) -o $@ $^ $(shell pkg-config --libs gtest_main zlib) $(LIBRARY_LIBS)

generate: $(GENERATOR_OBJS)
	$(CXX) $(OPTIMIZE) -o $@ $^ $(shell pkg-config --libs fmt)

# These need clang, and the flags that test/fuzz/__main__.py gives.
LINK_FUZZER = $(CXX) $(OPTIMIZE) -fsanitize=fuzzer -o $@ $^ $(LIBRARY_LIBS)

text_fuzzer: test/fuzz/text_fuzzer.o $(call objects_of,src/json/*.cpp src/load/extractor.cpp)
	$(LINK_FUZZER)

# Its own checksum function comes first, and so takes the place of the real one.
segment_fuzzer: test/fuzz/segment_fuzzer.o $(call objects_of,src/json/*.cpp src/segment/*.cpp)
	$(LINK_FUZZER) -Wl,--allow-multiple-definition

# The analyzer gets the budget of its shallow mode, a third of the default, which keeps the whole tree within CI's time.
TIDY_FLAGS = -Wno-error -fno-caret-diagnostics -Xclang -analyzer-config -Xclang max-nodes=75000

# A stamp follows its object, so only files that were compiled again are checked again.
.PHONY: tidy
tidy: $(patsubst %.o,%.tidy,$(OBJS) $(TEST_OBJS))

$(patsubst %.o,%.tidy,$(OBJS) $(TEST_OBJS)): %.tidy: %.o $(top)/.clang-tidy
	clang-tidy --quiet $(top)/$*.cpp -- $(JSONLAKE_CXXFLAGS) $(SERVER_CXXFLAGS) $(TIDY_FLAGS)
	@touch $@

-include $(TEST_OBJS:.o=.d)
