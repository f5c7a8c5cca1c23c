/* Which of the meshes that wait for GPUs go next. It does no I/O and reads no clock.
 *
 * The tenant that would hold the least for its share goes first. A tenant's own meshes go by their
 * priorities, and then by age. A mesh that does not fit keeps what it needs on the hosts that are
 * nearest to having that, so those behind it get only the rest. And each tenant's oldest goes to
 * the front once it has been overtaken MW_OVERTAKINGS_MAX times, so none waits for ever.
 */
#ifndef MW_SERVER_SERVICE_SCHEDULER_H
#define MW_SERVER_SERVICE_SCHEDULER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MW_OVERTAKINGS_MAX 16

typedef struct mw_waiter {
    void *context;
    const void *tenant;
    uint64_t share, held; /* the tenant's */
    uint64_t arrival;     /* grows */
    int32_t priority;
    uint32_t gpus;

    /* The rest start zeroed. */
    uint32_t overtaken;
    bool oldest; /* of its tenant's */
    double load;
} mw_waiter;

/* Puts them in the order in which they are to be tried. */
void mw_waiters_order(mw_waiter **waiters, size_t count);

/* One of them has been given its GPUs. Entries that are NULL are passed over. */
void mw_waiters_note_admission(mw_waiter **waiters, size_t count, uint64_t arrival);

#endif
