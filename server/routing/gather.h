/* Merges the replies to one call. An agent gathers its host's, and the service the hosts'. It does
 * no I/O. */
#ifndef MW_SERVER_ROUTING_GATHER_H
#define MW_SERVER_ROUTING_GATHER_H

#include "api/vector.h"

#include <milkweed/v1/mesh.pb-c.h>
#include <milkweed/value.h>

/* Gets replies to pass on, which last until it returns. It is called exactly once with no member
 * missing, perhaps with no replies, and must not free the gather. */
typedef void mw_gather_sink(void *context, Pb__CallResponse *response);

typedef struct mw_gather {
    /* Set by the owner before mw_gather_init. */
    uint32_t size;    /* of the message: ranks are below it */
    uint32_t missing; /* how many members have yet to answer */
    mw_reducer reducer;
    bool eager;
    mw_gather_sink *sink;
    void *context;

    uint64_t few_answered; /* a bit a rank, up to 64 ranks */
    uint64_t *answered;    /* the same for more */
    mw_vector distinct;    /* pointers to held replies, in the order of their contents */
    mw_vector operands;    /* the same for the values that await the reducer */
    size_t held;           /* bytes */
} mw_gather;

MW_CHECK mw_status mw_gather_init(mw_gather *gather, mw_error *err);
void mw_gather_clear(mw_gather *gather);

/* Whether `rank` is in range and has not answered. */
bool mw_gather_awaits(const mw_gather *gather, uint32_t rank);

/* Takes a reply. False, with nothing changed, if it has a rank that is not awaited. */
bool mw_gather_add(mw_gather *gather, Pb__Reply *reply);

/* The same for one member's value or error. */
bool mw_gather_add_value(mw_gather *gather, uint32_t rank, mw_bytes value);
bool mw_gather_add_error(mw_gather *gather, uint32_t rank, Pb__Error error);

/* Counts a member whose reply has gone another way. */
void mw_gather_skip(mw_gather *gather, uint32_t rank);

#endif
