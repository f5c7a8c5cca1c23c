/* Time as an engine sees it, so that a simulation can supply its own. */
#ifndef MW_GPU_CLOCK_H
#define MW_GPU_CLOCK_H

#include <stdint.h>

/* In nanoseconds. */
typedef struct mw_clock {
    void *context;
    int64_t (*now)(void *context);
    void (*sleep)(void *context, int64_t duration);
} mw_clock;

extern const mw_clock mw_system_clock;

/* The pause between two polls of a wait that began at `start`: none at first, then a small part of
 * the time waited. */
void mw_clock_back_off(const mw_clock *clock, int64_t start);

#endif
