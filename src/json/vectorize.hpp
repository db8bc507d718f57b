#pragma once

// Compiles a loop twice, and lets the dynamic linker choose by the processor. Sanitizers start after that choice.
#if defined(__x86_64__) && defined(__gnu_linux__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define JSONLAKE_VECTORIZED [[gnu::target_clones("avx2", "default")]]
#else
#define JSONLAKE_VECTORIZED
#endif
