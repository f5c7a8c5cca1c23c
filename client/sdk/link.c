/* What any client offers, whether it is a remote one or an actor's. */
#include "api/clock.h"
#include "client/sdk/session.h"

static bool is_acknowledged(const mw_client *client, const void *sequence) {
    return client->acknowledged >= *(const uint64_t *)sequence || client->closed.code;
}

static mw_status flush(mw_client *client, double timeout, mw_error *err) {
    uint64_t last = client->last_cast;
    if (!mw_session_wait(client, is_acknowledged, &last, mw_deadline(timeout)))
        return MW_FAIL(err, MW_TIMEOUT, "the hosts do not have every cast after %g seconds",
                       timeout);
    mw_status refused = client->refused_cast.code;
    client->refused_cast.code = MW_OK;
    if (refused != MW_OK)
        return MW_FAIL(err, refused, "%s", client->refused_cast.message);
    if (client->acknowledged < last)
        return MW_FAIL(err, client->closed.code, "%s", client->closed.message);
    return MW_OK;
}

mw_status mw_client_flush(mw_client *client, double timeout, mw_error *err) {
    if (!client)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the client is NULL");
    mw_session_lock(client);
    mw_status status = flush(client, timeout, err);
    mw_session_unlock(client);
    return status;
}

const char *mw_client_get_tenant(const mw_client *client) {
    return client->tenant;
}

void mw_client_set_patience(mw_client *client, double seconds) {
    if (!client)
        return;
    mw_session_lock(client);
    client->patience = seconds;
    mw_session_unlock(client);
}
