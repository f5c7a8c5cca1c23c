/* Calls that are given up, by their deadline or on request. The future ends here and now, whatever
 * the state of the network, and the cluster is told so that it can spare itself the work. */
#include "api/clock.h"
#include "client/sdk/call.h"
#include "client/sdk/session.h"

void mw_call_give_up(mw_future *call, mw_error cause) {
    mw_client *client = call->client;
    Pb__Cancel cancel = PB__CANCEL__INIT;
    cancel.request = call->sequence;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_CANCEL;
    request.cancel = &cancel;
    mw_session_settle(client, call, call->values ? mw_call_cut_short(call, &cause) : cause.code,
                      &cause);
    /* If this fails the link has closed, which tells the cluster more. */
    if (mw_session_send(client, &request, (mw_bytes){0}, NULL, NULL) == MW_OK)
        mw_session_notify(client);
}

bool mw_future_cancel(mw_future *call) {
    if (!call || !call->client)
        return false;
    call = call->source ? call->source : call;
    mw_session_lock(call->client);
    bool running = !atomic_load(&call->done) && (call->values || call->cancellable);
    if (running)
        mw_call_give_up(call, (mw_error){MW_CANCELLED, "the call was cancelled"});
    mw_session_unlock(call->client);
    return running;
}

/* Calls mostly come in the order of their deadlines, so the search starts from the latest. */
void mw_deadlines_add(mw_client *client, mw_future *call) {
    mw_future *before = client->expiring ? client->expiring->prev : NULL;
    while (before && before->deadline > call->deadline)
        before = before == client->expiring ? NULL : before->prev;
    DL_APPEND_ELEM(client->expiring, before, call);
    client->watched++;
    if (!before)
        mw_session_interrupt(client);
}

void mw_deadlines_remove(mw_client *client, mw_future *call) {
    DL_DELETE(client->expiring, call);
    client->watched--;
}

void mw_deadlines_expire(mw_client *client) {
    for (int64_t now = client->expiring ? mw_now() : 0;
         client->expiring && client->expiring->deadline <= now;) {
        mw_error cause;
        mw_call_time_out(client->expiring, &cause);
        mw_call_give_up(client->expiring, cause);
    }
}
