/* Plain requests that are carried out once, however often they are sent. */
#ifndef MW_SERVER_SERVICE_KEYS_H
#define MW_SERVER_SERVICE_KEYS_H

#include "server/routing/router.h"
#include "server/service/service.h"

/* A tenant's. */
typedef struct mw_keys {
    void *jobs; /* a tsearch tree of those under way */
    uint64_t count, bytes;
} mw_keys;

/* The request's key, if it is to go to mw_keys_handle, whose message is the whole Request. */
const char *mw_keys_find(const mw_caller *caller, const Pb__Request *frame);
mw_request_handler mw_keys_handle;

MW_CHECK mw_status mw_keys_read(mw_service *service, mw_error *err);
/* Gives an outcome to those that were under way in the last run. */
void mw_keys_abandon(mw_service *service);
void mw_keys_clear(mw_keys *keys);

#endif
