/* The transport of remote clients: the RPC Link, over TLS. */
#ifndef MW_CLIENT_SDK_GRPC_TRANSPORT_H
#define MW_CLIENT_SDK_GRPC_TRANSPORT_H

#include "auth/client_config.h"
#include "client/sdk/transport.h"

/* Starts to connect. If that fails, the transport closes. */
MW_CHECK mw_status mw_grpc_transport_create(const mw_client_config *config,
                                            mw_transport **transport, mw_error *err);

#endif
