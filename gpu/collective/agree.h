/* The first round of every collective, on any backend. */
#ifndef MW_GPU_COLLECTIVE_AGREE_H
#define MW_GPU_COLLECTIVE_AGREE_H

#include "gpu/collective/group.h"

/* Each host's first member gathers its ballots, swaps the result with the other hosts' first
 * members, and shows the verdict. With `carry` it also combines the inputs, which are then in host
 * memory and at most MW_BALLOT_BODY_MAX bytes. Losing a member breaks the group. */
mw_outcome mw_group_agree(mw_group *group, const mw_collective *collective, bool carry,
                          mw_error *err);

/* Breaks the group with the error in `err`, for the other members too. */
mw_outcome mw_group_break(mw_group *group, const mw_error *err);

#endif
