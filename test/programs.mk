# The C++ programs of the test suite. The main Makefile includes this, so they share its objects and flags.

objects_of = $(patsubst $(top)/%.cpp,%.o,$(sort $(wildcard $(addprefix $(top)/,$(1)))))

PURE_OBJS := $(call objects_of,src/json/*.cpp src/segment/*.cpp src/objectstore/*.cpp)
UNIT_TEST_OBJS := $(call objects_of,test/unit/*.cpp)
GENERATOR_OBJS := $(call objects_of,test/generator/*.cpp)
TEST_OBJS = $(UNIT_TEST_OBJS) $(GENERATOR_OBJS)

test/%.o: $(top)/test/%.cpp
	@mkdir -p $(@D)
	$(CXX) $(JSONLAKE_CXXFLAGS) -MMD -MP -c -o $@ $<

unit_tests: $(UNIT_TEST_OBJS) $(PURE_OBJS)
	$(CXX) $(OPTIMIZE) -o $@ $^ $(shell pkg-config --libs gtest_main) $(LIBRARY_LIBS)

generate: $(GENERATOR_OBJS)
	$(CXX) $(OPTIMIZE) -o $@ $^ $(shell pkg-config --libs fmt)

-include $(TEST_OBJS:.o=.d)
