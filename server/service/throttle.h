/* Holds back a tenant that is over its rate of requests, or that is taking most of the service's
 * time while another wants a little. Its streams are left unread, and its actors' large replies
 * wait, so nothing is lost.
 */
#ifndef MW_SERVER_SERVICE_THROTTLE_H
#define MW_SERVER_SERVICE_THROTTLE_H

#include "auth/identity.h"
#include "server/daemon/stream.h"

struct mw_tenant;

#define MW_CONNECTIONS_KNOWN 256

/* A tenant's. Times are as mw_now gives them. */
typedef struct mw_throttle {
    int64_t rate_due; /* when its requests so far will have been paid for */
    int64_t work_due; /* and the time that they took */
    int64_t held_until;
    uint64_t connections[MW_CONNECTIONS_KNOWN]; /* by a hash, those that it has used lately */
    mw_task *held;
    mw_task release;
} mw_throttle;

/* The last two tenants that asked for little. */
typedef struct mw_light_user {
    const struct mw_tenant *tenant;
    int64_t seen;
} mw_light_user;

/* Whether the requests count toward the rate. A viewer must not be able to use it up. */
static inline bool mw_throttle_counts(const mw_identity *who) {
    return who->role != MW_ROLE_VIEWER;
}

/* Counts requests whose handling has taken `time`, and bytes that have come or are going. */
void mw_throttle_charge(struct mw_tenant *tenant, uint64_t requests, int64_t time, size_t bytes);

/* Counts a handshake, if the stream's connection is new. */
void mw_throttle_charge_stream(struct mw_tenant *tenant, const mw_stream *stream);

/* Whether the tenant is held back. If so, `resume` is deferred when it no longer is. */
bool mw_throttle_holds(struct mw_tenant *tenant, mw_task *resume);

/* Whether it is further over than a client that waits its turn would take it. */
bool mw_throttle_is_far_over_rate(const struct mw_tenant *tenant);

#endif
