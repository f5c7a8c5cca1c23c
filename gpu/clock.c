#include "gpu/clock.h"

#include "api/clock.h"

#include <stddef.h>

#define BUSY_TIME (MW_SECOND / 1000)
#define SLEEP_MAX (MW_SECOND / 500)

static int64_t system_now(void *context) {
    (void)context;
    return mw_now();
}

static void system_sleep(void *context, int64_t duration) {
    (void)context;
    struct timespec time = mw_timespec(duration);
    nanosleep(&time, NULL);
}

const mw_clock mw_system_clock = {NULL, system_now, system_sleep};

void mw_clock_back_off(const mw_clock *clock, int64_t start) {
    int64_t waited = clock->now(clock->context) - start;
    if (waited > BUSY_TIME)
        clock->sleep(clock->context, waited / 32 < SLEEP_MAX ? waited / 32 : SLEEP_MAX);
}
