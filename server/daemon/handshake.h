/* A listener's side of TLS. gRPC asks for the certificates before each handshake, on any of its
 * threads, so new ones take effect without touching a connection that is open. */
#ifndef MW_SERVER_DAEMON_HANDSHAKE_H
#define MW_SERVER_DAEMON_HANDSHAKE_H

#include "api/grpc_io.h"
#include "auth/credentials.h"

#include <pthread.h>

typedef struct mw_handshakes {
    pthread_mutex_t lock;
    grpc_ssl_server_certificate_config *fresh; /* what gRPC has yet to take */
} mw_handshakes;

/* `handshakes` must outlive the server that gets the result. */
grpc_server_credentials *mw_handshakes_start(mw_handshakes *handshakes, const mw_credentials *own,
                                             bool require_certificate);
void mw_handshakes_update(mw_handshakes *handshakes, const mw_credentials *own);
void mw_handshakes_clear(mw_handshakes *handshakes);

/* gRPC logs each handshake that fails. This keeps a flood of them from filling the disk. */
void mw_handshakes_throttle_log(void);

#endif
