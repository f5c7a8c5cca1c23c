/* A token bucket. A zeroed one is full. */
#ifndef MW_SERVER_DAEMON_THROTTLE_H
#define MW_SERVER_DAEMON_THROTTLE_H

#include "api/clock.h"

#include <stdbool.h>

typedef struct mw_throttle {
    int64_t full_at;
} mw_throttle;

/* It holds `burst` tokens, and gains one each `interval` nanoseconds. */
typedef struct mw_pace {
    int64_t burst, interval;
} mw_pace;

static inline bool mw_throttle_is_empty(const mw_throttle *throttle, mw_pace pace) {
    return throttle->full_at - mw_now() > (pace.burst - 1) * pace.interval;
}

static inline bool mw_throttle_take(mw_throttle *throttle, mw_pace pace) {
    if (mw_throttle_is_empty(throttle, pace))
        return false;
    int64_t now = mw_now();
    throttle->full_at = (throttle->full_at > now ? throttle->full_at : now) + pace.interval;
    return true;
}

/* Throttles for any number of sources, in bounded memory: a few sources may share one. */
#define MW_THROTTLES 251
static inline mw_throttle *mw_throttle_of(mw_throttle throttles[MW_THROTTLES], const char *source) {
    unsigned hash = 0;
    for (; *source; source++)
        hash = (hash * 131 + (unsigned char)*source) % MW_THROTTLES;
    return &throttles[hash];
}

#endif
