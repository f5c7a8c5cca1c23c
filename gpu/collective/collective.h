/* Collectives as the engine sees them, and the links that they run over. Each stream has its
 * own state, which one thread at a time uses. */
#ifndef MW_GPU_COLLECTIVE_COLLECTIVE_H
#define MW_GPU_COLLECTIVE_COLLECTIVE_H

#include "api/ops/layout.h"
#include "api/region.h"
#include "api/vector.h"
#include "gpu/clock.h"

#include <milkweed/function.h>
#include <milkweed/shape.h>

#define MW_LINK_POST_MAX ((size_t)128 << 10)
#define MW_LINK_ANY_RANK UINT32_MAX

/* How a rank reaches the others of its mesh. Any thread may use them. */
typedef struct mw_links {
    void *context;

    /* Does not wait. Posts from one rank to another arrive in order. */
    mw_status (*post)(void *context, uint32_t rank, uint64_t tag, mw_bytes data, mw_error *err);

    /* Lends the oldest post from `rank` with `tag`, aligned for any type, until this thread's next
     * receive. Gives MW_TIMEOUT if none comes in time. `rank` may be MW_LINK_ANY_RANK. */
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

    /* Optional. Without it, a member that gives up cannot tell the others, or find out who is
     * stuck. */
    struct mw_liaison *liaison;

    /* Optional. Any thread calls it when the device has failed for good. It need not return. */
    void (*on_fault)(void *context, const mw_error *fault);
    void *context;
} mw_member;

static inline void mw_member_report_fault(const mw_member *member, const mw_error *fault) {
    if (member->on_fault)
        member->on_fault(member->context, fault);
}

/* The ranks that run a collective together. They are numbered in the region's order, after any
 * outsider. */
typedef struct mw_party {
    mw_region ranks;
    bool has_outsider; /* the root of a broadcast to ranks that it is not among */
    uint32_t outsider;
} mw_party;

/* The members of `mesh`, which may be a slice, that differ from the one with that index only in
 * `dims`, which has a bit for each dimension. Equal sets in equal order give equal parties. */
mw_party mw_party_over(const mw_shape *mesh, uint32_t index, uint32_t dims);
uint32_t mw_party_size(const mw_party *party);
uint32_t mw_party_rank(const mw_party *party, uint32_t index);

/* As the table has it, or "broadcast". */
const char *mw_collective_name(mw_collective_kind kind);

/* One member's part in a collective. With N members, the input of a reduce-scatter or an all-to-all
 * has the first size N. In a broadcast only the root has an input, and an outsider has no output.
 */
typedef struct mw_collective {
    mw_party party;

    /* The signature, which must be the same on every member. */
    mw_collective_kind kind;
    uint64_t name;
    mw_reduction reduction;
    uint32_t root;           /* a rank */
    const mw_layout *layout; /* the input's, which is dense */

    const void *input;
    void *output; /* in an all-reduce it may be the input */

    /* If set, this member has nothing to give but this error, and only `party` and what follows
     * count. */
    const mw_error *poison;

    const char *file; /* that issued it, or NULL */
    uint32_t line;

    /* NULL, or two views to which the instruction may have been sent apart. If one has lost a rank,
     * its living ones may never come. */
    const mw_region *views;
} mw_collective;

typedef enum mw_outcome {
    MW_OUTCOME_DONE,
    MW_OUTCOME_IN_FLIGHT, /* it is done when the device is idle, unless `land` fails */
    MW_OUTCOME_POISONED,  /* the error is a member's poison, word for word */
    MW_OUTCOME_FAILED,
} mw_outcome;

typedef struct mw_collectives {
    /* Members meet those that have the same `stream`. */
    mw_status (*create)(const mw_member *member, uint32_t stream, void *device, void **state,
                        mw_error *err);
    void (*destroy)(void *state);

    /* Returns when all members have joined, in a group of more than one. Members that disagree or
     * are poisoned get the same error, and their next collective is not harmed. */
    mw_outcome (*submit)(void *state, const mw_collective *collective, mw_error *err);

    /* NULL if nothing is ever in flight. What cannot finish is taken off the device without this
     * call, so that any wait for the device ends. Once the device is idle, or has the given fault,
     * this says whether something in flight since the last call was lost. */
    mw_status (*land)(void *state, const mw_error *fault, mw_error *err);
} mw_collectives;

/* For tensors in host memory. Every member gets the same bits, and gets them again on every run
 * that has the same hosts. */
extern const mw_collectives mw_host_collectives;

#endif
