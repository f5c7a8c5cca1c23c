#include "server/service/scheduler.h"

#include <stdlib.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static int within_tenants(const void *a, const void *b) {
    const mw_waiter *left = *(mw_waiter *const *)a;
    const mw_waiter *right = *(mw_waiter *const *)b;
    if (left->tenant != right->tenant)
        return ORDER((uintptr_t)left->tenant, (uintptr_t)right->tenant);
    if (left->priority != right->priority)
        return ORDER(right->priority, left->priority);
    return ORDER(left->arrival, right->arrival);
}

static int across_tenants(const void *a, const void *b) {
    const mw_waiter *left = *(mw_waiter *const *)a;
    const mw_waiter *right = *(mw_waiter *const *)b;
    return left->load != right->load ? ORDER(left->load, right->load)
                                     : ORDER(left->arrival, right->arrival);
}

/* Each one's load is what its tenant would hold by its turn. Gives how many are the first's
 * tenant's. */
static size_t weigh_tenant(mw_waiter **waiters, size_t count) {
    mw_waiter *oldest = waiters[0];
    uint64_t held = oldest->held;
    size_t own = 0;
    for (; own < count && waiters[own]->tenant == oldest->tenant; own++) {
        mw_waiter *waiter = waiters[own];
        waiter->load = (double)held / (double)waiter->share;
        waiter->oldest = false;
        held += waiter->gpus;
        oldest = waiter->arrival < oldest->arrival ? waiter : oldest;
    }
    oldest->oldest = true;
    if (oldest->overtaken >= MW_OVERTAKINGS_MAX)
        oldest->load = -1;
    return own;
}

void mw_waiters_order(mw_waiter **waiters, size_t count) {
    if (!count)
        return;
    qsort(waiters, count, sizeof *waiters, within_tenants);
    for (size_t done = 0; done < count;)
        done += weigh_tenant(waiters + done, count - done);
    qsort(waiters, count, sizeof *waiters, across_tenants);
}

void mw_waiters_note_admission(mw_waiter **waiters, size_t count, uint64_t arrival) {
    for (size_t i = 0; i < count; i++)
        if (waiters[i] && waiters[i]->oldest && waiters[i]->arrival < arrival)
            waiters[i]->overtaken++;
}
