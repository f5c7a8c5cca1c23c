/* A port that serves gRPC over TLS. No call gets past it without an identity, a row of the
 * permission table that allows it, and a seat. */
#ifndef MW_SERVER_DAEMON_LISTENER_H
#define MW_SERVER_DAEMON_LISTENER_H

#include "auth/address.h"
#include "auth/credentials.h"
#include "server/daemon/seats.h"

typedef struct mw_listener mw_listener;

/* Starts the stream, or fails, and then the listener finishes it. MW_UNSUPPORTED with `err`
 * untouched means that the method is unknown. */
typedef mw_status mw_acceptor(void *context, mw_stream *stream, const char *method,
                              const mw_identity *identity, mw_error *err);

/* What a caller has shown. Any of it may be empty. */
typedef struct mw_papers {
    const char *address;
    mw_bytes certificate, chain; /* PEM, which TLS has verified */
    mw_bytes authorization;
} mw_papers;

/* If it fails, the identity has what is known for sure, for the audit log. */
typedef mw_status mw_authenticator(void *context, const mw_papers *papers, mw_identity *identity,
                                   mw_error *err);

/* For those who have a certificate with a URI. A port of 0 in `address` is replaced by the one that
 * was chosen. `credentials` are lent, and a new version of them is in force within a second. */
MW_CHECK mw_status mw_listener_create(mw_listener **listener, mw_loop *loop, mw_address *address,
                                      const mw_credentials *credentials, mw_acceptor *acceptor,
                                      void *context, mw_error *err);

/* The same for whomever an authenticator knows, with or without a certificate. */
typedef struct mw_listener_options {
    const mw_credentials *credentials;
    mw_acceptor *acceptor;
    void *context;
    mw_authenticator *authenticator;
    void *authority;
} mw_listener_options;
MW_CHECK mw_status mw_listener_open(mw_listener **out, mw_loop *loop, mw_address *address,
                                    const mw_listener_options *options, mw_error *err);

/* Its owner calls this when there is a new version of the credentials. */
void mw_listener_refresh(mw_listener *listener);

void mw_listener_expel(mw_listener *listener, mw_verdict *verdict, void *context);

/* Ends its calls and accepts no more. It is freed later. */
void mw_listener_close(mw_listener *listener);

#endif
