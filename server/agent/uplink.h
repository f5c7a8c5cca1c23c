/* An agent's stream to a service in another process. It dials until it gets through, and again
 * whenever the stream ends. */
#ifndef MW_SERVER_AGENT_UPLINK_H
#define MW_SERVER_AGENT_UPLINK_H

#include "server/agent/agent.h"

typedef struct mw_uplink mw_uplink;

/* If the service refuses the host before it has ever joined, no retry would help: the cause goes to
 * `refusal` and the loop stops. `credentials` and `refusal` must outlive the uplink. Procs are kept
 * for `patience` seconds for a durable service that has gone. */
MW_CHECK mw_status mw_uplink_create(mw_uplink **uplink, mw_loop *loop, mw_agent *agent,
                                    const mw_address *service, const mw_credentials *credentials,
                                    unsigned patience, mw_error *refusal, mw_error *err);

/* It dials no more. The service ends the stream of a host that has drained. */
void mw_uplink_leave(mw_uplink *uplink);
bool mw_uplink_has_left(const mw_uplink *uplink);

/* The caller detaches the agent in the same turn. */
void mw_uplink_destroy(mw_uplink *uplink);

#endif
