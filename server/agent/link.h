/* An actor's link, on which it is a client. link.c moves its batches, and requests.c decides what
 * becomes of each request. */
#ifndef MW_SERVER_AGENT_LINK_H
#define MW_SERVER_AGENT_LINK_H

#include "server/agent/state.h"

typedef struct mw_actor_link {
    mw_caller caller; /* first, so that the agent's callers are these */
    mw_agent *agent;
    mw_hosted *actor; /* NULL once it has ended, while what it sent is seen to */
    uint64_t mesh;
    mw_error ending; /* why it has */

    mw_lane lane;
    mw_task pump;
    mw_vector batch; /* that is coming in */
    mw_outbox responses;
    mw_parcel *writing;
    size_t written;

    /* While it waits for either of these, its requests are held, so that they keep their order. */
    uint64_t awaited_route, awaited_ack;
    mw_outbox held;
    uint64_t waited_for; /* the sequence number of the last request that has had its wait */
    bool forwarded;      /* the service has heard of it */
} mw_actor_link;

static inline bool mw_link_is_paused(const mw_actor_link *link) {
    return link->awaited_route || link->awaited_ack;
}

/* Runs a request of the link that is its context, or holds it. */
mw_frame_handler mw_requests_take;

#endif
