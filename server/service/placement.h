/* Which hosts get a new proc mesh. It does no I/O. */
#ifndef MW_SERVER_SERVICE_PLACEMENT_H
#define MW_SERVER_SERVICE_PLACEMENT_H

#include "api/shape.h"

#include <milkweed/device.h>

/* No host is given more procs than this, so that one mistaken size cannot bring it down. */
#define MW_HOST_PROCS_MAX 2048

typedef struct mw_offer {
    void *host;
    const char *name;
    uint32_t cpus, procs, gpus, free_gpus;
    bool share_gpus;
} mw_offer;

/* The number of hosts that a shape spreads over. */
uint32_t mw_placement_hosts(const mw_shape *shape);

/* Moves the chosen hosts, the least loaded that fit, to the front, in the order of their names. */
MW_CHECK mw_status mw_placement_choose(mw_offer *offers, size_t count, const mw_shape *shape,
                                       mw_device device, mw_error *err);

/* For a mesh that has to wait: moves to the front the hosts that have enough GPUs, those with the
 * most free first. */
void mw_placement_choose_nearest(mw_offer *offers, size_t count, const mw_shape *shape);

/* mw_placement_choose for hosts that the spawn names, which keep its order. */
MW_CHECK mw_status mw_placement_pick(mw_offer *offers, size_t count, char *const *names,
                                     size_t hosts, const mw_shape *shape, mw_device device,
                                     mw_error *err);

#endif
