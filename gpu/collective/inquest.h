/* Who is to blame for a collective that has timed out, given what the ranks have said. It does no
 * I/O. */
#ifndef MW_GPU_COLLECTIVE_INQUEST_H
#define MW_GPU_COLLECTIVE_INQUEST_H

#include "gpu/collective/logbook.h"

enum {
    MW_STUCK_MAX = 64
};

typedef struct mw_testimony {
    bool answered;
    bool failed;   /* it is known to have, so its silence says nothing */
    bool has_book; /* its own answer, or what a neighbour has read */
    mw_logbook book;
} mw_testimony;

typedef struct mw_finding {
    mw_error error;
    uint32_t count; /* 0 if nobody is to blame */
    uint32_t stuck[MW_STUCK_MAX];
} mw_finding;

/* `member` has waited in the group with that key: for the rank `awaited`, or with MW_LINK_ANY_RANK
 * for its device. There is a testimony for each rank of the mesh, or else `testimonies` is NULL.
 *
 * Ranks that do not answer are stuck. If all do, it is those that have not joined the collective;
 * but for one that is itself waiting in another, it is those that have not joined that. */
void mw_inquest_hold(const mw_member *member, uint64_t group, uint32_t awaited,
                     const mw_testimony *testimonies, mw_finding *finding);

#endif
