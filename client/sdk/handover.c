#include "client/sdk/handover.h"

#include "api/status.h"
#include "api/value.h"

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

static mw_status on_handled(mw_future *barrier, void *held, mw_value **result, mw_error *err) {
    (void)barrier;
    (void)result;
    (void)err;
    release(held);
    return MW_OK;
}

void mw_handover_end(mw_handover *handover, const mw_mesh *actors) {
    if (!handover)
        return;
    mw_future *barrier = actors ? mw_barrier(actors) : NULL;
    mw_future *released = mw_future_then(barrier, on_handled, handover);
    if (!released)
        release(handover);
    mw_future_destroy(barrier);
    mw_future_destroy(released);
}
