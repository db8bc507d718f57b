#pragma once

#include <cstdio>
#include <cstdlib>

inline void require(bool condition, const char *expectation) {
    if (condition)
        return;
    (void)std::fprintf(stderr, "It is not so that %s.\n", expectation);
    std::abort();
}
