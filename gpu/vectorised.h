/* Loops that are compiled once for each width of vector. The loader picks one. */
#ifndef MW_GPU_VECTORISED_H
#define MW_GPU_VECTORISED_H

/* The loader picks before ThreadSanitizer has started, which that does not survive. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define MW_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define MW_VECTORISED
#endif

/* For what a vectorised function calls, which must be compiled into each of its versions. */
#define MW_INLINED static inline __attribute__((always_inline))

/* Says that no pass of the next loop reads what another writes. */
#ifdef __clang__
#define MW_INDEPENDENT
#else
#define MW_INDEPENDENT _Pragma("GCC ivdep")
#endif

#endif
