/* A port that serves gRPC over mutual TLS. No call gets past it without an identity and a row of
 * the permission table that allows it. */
#ifndef MW_SERVER_DAEMON_LISTENER_H
#define MW_SERVER_DAEMON_LISTENER_H

#include "auth/address.h"
#include "auth/credentials.h"
#include "server/daemon/stream.h"

typedef struct mw_listener mw_listener;

/* Starts the stream, or fails, and then the listener finishes it. MW_UNSUPPORTED with `err`
 * untouched means that the method is unknown. */
typedef mw_status mw_acceptor(void *context, mw_stream *stream, const char *method,
                              const mw_identity *identity, mw_error *err);

/* A port of 0 in `address` is replaced by the one that was chosen. */
MW_CHECK mw_status mw_listener_create(mw_listener **listener, mw_loop *loop, mw_address *address,
                                      const mw_credentials *credentials, mw_acceptor *acceptor,
                                      void *context, mw_error *err);

/* Accepts no more calls, and frees the listener once those that it has have ended. */
void mw_listener_close(mw_listener *listener);

#endif
