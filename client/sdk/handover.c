#include "client/sdk/handover.h"

#include "api/status.h"
#include "api/value.h"
#include "client/sdk/session.h"

#include <milkweed/channel.h>
#include <stdlib.h>

struct mw_handover {
    mw_port *port;
    mw_handover *next;
};

static void release(mw_handover *held) {
    for (mw_handover *next; held; held = next) {
        next = held->next;
        mw_port_destroy(held->port);
        free(held);
    }
}

static mw_status hold(mw_client *client, const mw_value *value, mw_handover **list, mw_error *err) {
    if (!value->holds_reply_port)
        return MW_OK;
    for (size_t i = 0; i < mw_value_count(value); i++)
        MW_TRY(hold(client, mw_value_get_item(value, i), list, err));
    if (value->kind != MW_PORT)
        return MW_OK;
    mw_handover *held = calloc(1, sizeof *held);
    if (!held)
        return MW_FAIL_MEMORY(err);
    LL_PREPEND(*list, held);
    return mw_port_open(client, value, &held->port, err);
}

mw_status mw_handover_begin(mw_client *client, const mw_value *argument, mw_handover **handover,
                            mw_error *err) {
    mw_handover *list = NULL;
    mw_status status = hold(client, argument, &list, err);
    *handover = status == MW_OK ? list : NULL;
    if (status != MW_OK)
        release(list);
    return status;
}

static void let_go(mw_client *client, mw_handover *held) {
    release(held);
    mw_session_lock(client);
    client->handovers--;
    mw_session_notify(client);
    mw_session_unlock(client);
}

static mw_status on_handled(mw_future *barrier, void *held, mw_value **result, mw_error *err) {
    (void)result;
    (void)err;
    let_go(barrier->client, held);
    return MW_OK;
}

void mw_handover_end(mw_handover *handover, mw_future *barrier) {
    if (!barrier) {
        release(handover);
        return;
    }
    mw_session_lock(barrier->client);
    barrier->client->handovers++;
    mw_session_unlock(barrier->client);
    mw_future *released = mw_future_then(barrier, on_handled, handover);
    if (!released)
        let_go(barrier->client, handover);
    mw_future_destroy(released);
}
