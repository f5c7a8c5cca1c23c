/* Holds back a tenant that is over its rate of requests, or that is taking most of the service's
 * time while another wants a little. Its streams are left unread for a while, so nothing is lost.
 */
#ifndef MW_SERVER_SERVICE_THROTTLE_H
#define MW_SERVER_SERVICE_THROTTLE_H

#include "server/daemon/loop.h"
#include "server/service/service.h"

struct mw_tenant;

/* A tenant's. Times are as mw_now gives them. */
typedef struct mw_throttle {
    int64_t rate_due; /* when its requests so far will have been paid for */
    int64_t work_due; /* and the time that they took */
    int64_t held_until;
    mw_task *held;
    mw_task release;
} mw_throttle;

/* The last two tenants that asked for little. */
typedef struct mw_light_user {
    const struct mw_tenant *tenant;
    int64_t seen;
} mw_light_user;

/* Counts requests that have been handled since `began`. */
void mw_throttle_charge(mw_service *service, struct mw_tenant *tenant, uint64_t requests,
                        int64_t began);

/* Whether the tenant is held back. If so, `resume` is deferred when it no longer is. */
bool mw_throttle_holds(struct mw_tenant *tenant, mw_task *resume);

/* Whether it is further over than a client that waits its turn would take it. */
bool mw_throttle_is_far_over_rate(const struct mw_tenant *tenant);

#endif
