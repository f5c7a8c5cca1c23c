/* Seeded random numbers. A test prints its seed, and MW_SEED repeats a run. */
#ifndef MW_TESTS_RANDOM_H
#define MW_TESTS_RANDOM_H

#include "tests/expect.h"

#include <time.h>

static inline void seed_random(void) {
    const char *given = getenv("MW_SEED");
    long seed = given ? strtol(given, NULL, 10) : (long)time(NULL);
    print_message("MW_SEED=%ld\n", seed);
    srand48(seed);
}

static inline uint32_t random_below(uint32_t bound) {
    REQUIRE(bound > 0);
    return (uint32_t)lrand48() % bound;
}

#endif
