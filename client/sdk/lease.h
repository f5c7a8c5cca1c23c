/* The transport of a link that has a lease. When its connection is cut it makes another, over which
 * the link goes on with nothing lost or repeated, and the session sees only a pause. */
#ifndef MW_CLIENT_SDK_LEASE_H
#define MW_CLIENT_SDK_LEASE_H

#include "auth/client_config.h"
#include "client/sdk/transport.h"

/* Takes what `config` holds, if it succeeds. */
MW_CHECK mw_status mw_lease_create(mw_client_config *config, double seconds,
                                   mw_transport **transport, mw_error *err);

/* The link can be resumed once it knows its number, which the service's welcome gives. */
void mw_lease_begin(mw_transport *transport, uint64_t link, uint64_t run);

/* Asks the service to end the link now, after which the transport closes. */
void mw_lease_end(mw_transport *transport);

/* The same for a process that is about to end, whatever its other threads are doing. It uses a
 * connection of its own, on which the second function waits for the service. With `silently`, the
 * session never hears. */
void mw_lease_abandon(mw_transport *transport, bool silently);
void mw_lease_await_abandonment(mw_transport *transport, int64_t deadline);

#endif
