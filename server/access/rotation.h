/* A daemon's own CA bundle, certificate and key, kept as their files are. They are replaced in
 * place, within a turn, so whatever dials or listens with them has the newest. */
#ifndef MW_SERVER_ACCESS_ROTATION_H
#define MW_SERVER_ACCESS_ROTATION_H

#include "auth/credentials.h"
#include "server/access/reloader.h"

/* Its owner sets the first four fields and zeroes the rest. */
typedef struct mw_rotation {
    const char *files[3]; /* the CA, the certificate and the key */
    bool of_service;
    mw_status (*changed)(void *context, mw_error *err); /* may be NULL */
    void *context;

    mw_credentials credentials;
    mw_reloader reloader;
} mw_rotation;

MW_CHECK mw_status mw_rotation_start(mw_rotation *self, mw_loop *loop, mw_error *err);

/* Accepts one that was never started. */
void mw_rotation_clear(mw_rotation *self);

#endif
