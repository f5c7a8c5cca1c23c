/* The service's port, and who is let in by it: certificates, tokens and revocations. Everything
 * here is called within a turn of the loop. */
#ifndef MW_SERVER_ACCESS_ACCESS_H
#define MW_SERVER_ACCESS_ACCESS_H

#include "server/access/admin.h"
#include "server/database/database.h"
#include "server/options.h"
#include "server/service/service.h"

typedef struct mw_access mw_access;

/* All of it is lent. */
typedef struct mw_access_options {
    mw_daemon_options *daemon; /* its address gets the port that was chosen */
    mw_database *database;
    mw_service *service;
    mw_admin *admin;
    mw_credentials *local_agent; /* is told of revocations; NULL if there is none */
} mw_access_options;

/* The caller destroys it also after a failure. */
MW_CHECK mw_status mw_access_create(mw_access **access, mw_loop *loop,
                                    const mw_access_options *options, mw_error *err);

/* Closes the port. Accepts NULL. */
void mw_access_destroy(mw_access *self);

#endif
