/* The collectives in host memory, once their members have agreed. Each goes in rounds that fit the
 * desks, so no more than a few MiB are ever on their way. A failure leaves the group out of step.
 */
#ifndef MW_GPU_COLLECTIVE_ALGORITHMS_H
#define MW_GPU_COLLECTIVE_ALGORITHMS_H

#include "gpu/collective/combine.h"
#include "gpu/collective/group.h"

#define MW_CACHE_LINE 64

typedef mw_status mw_algorithm(mw_group *group, const mw_collective *collective, mw_error *err);

/* all_reduce.c, and exchanges.c */
mw_algorithm mw_host_all_reduce, mw_host_reduce_scatter, mw_host_all_gather, mw_host_all_to_all,
    mw_host_broadcast;

static inline size_t mw_least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* wire.c: bytes of any size to and from the member with that place on that host. */
MW_CHECK mw_status mw_group_send(const mw_group *group, uint32_t host, uint32_t local,
                                 const void *data, size_t size, mw_error *err);
MW_CHECK mw_status mw_group_take(const mw_group *group, uint32_t host, uint32_t local, void *data,
                                 size_t size, mw_error *err);

/* Combines `total`, which is this host's, with what each other host sends, in the hosts' order. The
 * sender there is the one whose place is this member's, modulo that host's number. */
MW_CHECK mw_status mw_group_fold(const mw_group *group, const mw_collective *collective,
                                 uint8_t *total, size_t size, mw_error *err);

static inline void mw_collective_combine(const mw_collective *collective, void *out,
                                         const void *left, const void *right, size_t size) {
    mw_combine(collective->layout->dtype, collective->reduction, out, left, right, size);
}

#endif
