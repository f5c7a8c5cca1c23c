/* An actor's link, on which it is a client. link.c moves its batches, and requests.c decides what
 * becomes of each request. */
#ifndef MW_SERVER_AGENT_LINK_H
#define MW_SERVER_AGENT_LINK_H

#include "api/clock.h"
#include "server/agent/state.h"

/* Requests that keep their order behind one that waits for a route or an acknowledgement. */
typedef struct mw_hold {
    uint64_t route, ack;
    mw_outbox requests;
    uint64_t waited_for; /* the sequence number of the last request that has had its wait */
} mw_hold;

typedef struct mw_actor_link {
    mw_caller caller; /* first, so that the agent's callers are these */
    mw_agent *agent;
    mw_hosted *actor; /* NULL once it has ended, while what it sent is seen to */
    uint64_t mesh;
    mw_error ending;  /* why it has */
    int64_t patience; /* from then on, until when it waits for meshes to start */

    mw_lane lane;
    mw_task pump;
    mw_vector batch; /* that is coming in */
    mw_outbox responses;
    mw_parcel *writing;
    size_t written;
    size_t answered; /* bytes from the service, since it last heard that they were taken */
    uint64_t jam;    /* as the agent's: it is not read until that way is clear */

    uint64_t received;     /* the last request's sequence number */
    mw_hold pipes, others; /* apart, so that ports and buffers are served while a message waits */
    bool forwarded;        /* the service has heard of it */
    uint64_t last_forwarded, last_event;
} mw_actor_link;

static inline bool mw_hold_is_waiting(const mw_hold *hold) {
    return hold->route || hold->ack;
}

static inline bool mw_link_is_out_of_patience(const mw_actor_link *link) {
    return !link->actor && mw_now() >= link->patience;
}

/* These run a request of the link that is their context, or hold it: a new one, and one that has
 * been held. */
mw_frame_handler mw_requests_take, mw_requests_retry;
/* Tells the service some news of the link. */
void mw_requests_forward(mw_actor_link *link, Pb__Forwarded news, mw_bytes request);

#endif
