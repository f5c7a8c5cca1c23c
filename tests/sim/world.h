/* The scheduler, which owns the time and all chance. Everything that can act is a party, and at
 * each step one of those that are due is drawn. */
#ifndef MW_TESTS_SIM_WORLD_H
#define MW_TESTS_SIM_WORLD_H

#include "api/clock.h"

#include <stdbool.h>
#include <stddef.h>

#define MS (MW_SECOND / 1000)

/* Its owner sets the first three fields. */
typedef struct sim_party {
    int64_t (*due)(void *context); /* when it can next act: 0 for now, or MW_NEVER */
    void (*act)(void *context);
    void *context;
    unsigned weight;
    int64_t waiting_since; /* 0 unless it is due */
    struct sim_party *prev, *next;
} sim_party;

void sim_world_begin(uint64_t seed, bool traced);
void sim_join(sim_party *party);
void sim_leave(sim_party *party);

/* Lets a party act, or some time pass. False if nobody was due. No party is kept waiting for long,
 * so a time-out always has a cause. */
bool sim_step(void);
int64_t sim_now(void);

uint32_t sim_below(uint32_t bound);
bool sim_one_in(uint32_t odds);
/* A time up to so many milliseconds from now. */
int64_t sim_within(uint32_t ms);

/* A hash of every draw so far, and of the time of each. */
uint64_t sim_fingerprint(void);

/* Zeroed. */
void *sim_allocate(size_t size);

extern bool sim_traced;
#define TRACE(...) (sim_traced ? sim_trace(__VA_ARGS__) : (void)0)
void sim_trace(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Ends the test, and says how to repeat the schedule. */
#define CHECK(condition, ...) ((condition) ? (void)0 : sim_fail(__VA_ARGS__))
_Noreturn void sim_fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* For an expression that passes `&err`. */
#define MUST(expression)                                                                           \
    do {                                                                                           \
        mw_error err = {MW_OK, ""};                                                                \
        CHECK((expression) == MW_OK, "%s: %s", #expression, err.message);                          \
    } while (0)

/* Declares what the linker calls in place of a function. */
#define WRAPPER(function) __typeof__(function) __wrap_##function, __real_##function

#endif
