/* Reading what a caller has shown. */
#ifndef MW_SERVER_DAEMON_PAPERS_H
#define MW_SERVER_DAEMON_PAPERS_H

#include "server/daemon/listener.h"

/* They are lent by the context and the headers. */
mw_papers mw_papers_gather(const grpc_auth_context *context, const grpc_metadata_array *headers);

/* For an agent's port. The context of both is the agent's mw_credentials. */
mw_authenticator mw_papers_authenticate_peer;
mw_verdict mw_papers_judge_peer;

#endif
