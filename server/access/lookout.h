/* An agent's side of Revocations/Watch. It keeps the list of revoked hosts in the agent's
 * credentials, so that one which has left the service cannot go on at this one's port. The last
 * list stays in force while the service is away. */
#ifndef MW_SERVER_ACCESS_LOOKOUT_H
#define MW_SERVER_ACCESS_LOOKOUT_H

#include "auth/address.h"
#include "auth/credentials.h"
#include "server/daemon/stream.h"

/* It starts zeroed. */
typedef struct mw_lookout {
    mw_loop *loop;
    mw_credentials *credentials;
    char address[MW_ADDRESS_MAX];
    grpc_channel *channel;
    mw_stream *stream;
    mw_task dial;
    char *revoked;
} mw_lookout;

/* Starting it again does nothing. Clearing accepts one that was never started. */
void mw_lookout_start(mw_lookout *self, mw_loop *loop, const mw_address *service,
                      mw_credentials *credentials);
void mw_lookout_clear(mw_lookout *self);

#endif
