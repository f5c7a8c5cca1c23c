/* Collectives as the engine sees them, and the links that they run over. All of it belongs to the
 * engine's thread. */
#ifndef MW_GPU_COLLECTIVE_COLLECTIVE_H
#define MW_GPU_COLLECTIVE_COLLECTIVE_H

#include "api/ops/layout.h"
#include "api/vector.h"
#include "gpu/clock.h"

#include <milkweed/reduction.h>
#include <milkweed/shape.h>

#define MW_LINK_POST_MAX ((size_t)128 << 10)

/* How a rank reaches the others of its mesh. */
typedef struct mw_links {
    void *context;

    /* Does not wait. Posts from one rank to another arrive in order. */
    mw_status (*post)(void *context, uint32_t rank, uint64_t tag, mw_bytes data, mw_error *err);

    /* Lends the oldest post from `rank` with `tag`, aligned for any type, until the next receive.
     * Gives MW_TIMEOUT if none comes in time. */
    mw_status (*receive)(void *context, uint32_t rank, uint64_t tag, int timeout_ms, mw_bytes *data,
                         mw_error *err);

    /* Fails, naming the member, if `rank` is known to have failed. */
    mw_status (*check_peer)(void *context, uint32_t rank, mw_error *err);

    /* A host's ranks are consecutive. */
    uint32_t (*host_of)(void *context, uint32_t rank);

    /* A memfd, empty at first, that the ranks on this host share. */
    int shared_fd;
} mw_links;

/* A rank's place in the world. What it points to outlives whatever is given it. */
typedef struct mw_member {
    uint32_t rank;
    const mw_shape *shape;
    const mw_clock *clock;
    const mw_links *links; /* a mesh of one member needs none */
    int64_t patience;      /* the nanoseconds for which a collective waits for another member */
} mw_member;

/* One member's part in an all-reduce. */
typedef struct mw_collective {
    uint32_t dims; /* a bit for each mesh dimension that it runs over */

    /* The signature, which must be the same on every member. */
    uint64_t name;
    mw_reduction reduction;
    const mw_layout *layout; /* dense */

    const void *input;
    void *output;

    /* If set, this member has nothing to give but this error, and only `dims` counts. */
    const mw_error *poison;
} mw_collective;

typedef enum mw_outcome {
    MW_OUTCOME_DONE,
    MW_OUTCOME_IN_FLIGHT, /* it is done when the device is idle, unless poll fails */
    MW_OUTCOME_POISONED,  /* the error is a member's poison, word for word */
    MW_OUTCOME_FAILED,
} mw_outcome;

typedef struct mw_collectives {
    mw_status (*create)(const mw_member *member, void *device, void **state, mw_error *err);
    void (*destroy)(void *state);

    /* Returns when all members have joined, in a group of more than one. Members that disagree or
     * are poisoned get the same error, and their next collective is not harmed. */
    mw_outcome (*submit)(void *state, const mw_collective *collective, mw_error *err);

    /* These are NULL if nothing is ever in flight. Poll is told whether the device is idle, and
     * fails if something in flight cannot finish or did not. Abort then frees the device of that;
     * given the device's fault, it gives up everything. */
    mw_status (*poll)(void *state, bool idle, mw_error *err);
    void (*abort)(void *state, const mw_error *fault);
} mw_collectives;

/* For tensors in host memory. Every member gets the same bits, and gets them again on every run
 * that has the same hosts. */
extern const mw_collectives mw_host_collectives;

#endif
