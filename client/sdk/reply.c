#include "client/sdk/reply.h"

#include "api/status.h"
#include "client/sdk/receiver.h"

#include <stdlib.h>

/* The session's lock guards it. */
struct mw_reply {
    mw_job job; /* first; it gives an answer that has come from elsewhere, and counts as a holder */
    mw_client *client;
    mw_answerer *answerer;
    void *context;
    size_t holders; /* in this client */
    bool answered;
    mw_receiver receiver; /* opened when the port is first referred to */
    mw_value *value;
    mw_error failure; /* the answer, or the last holder's loss */
};

static void run_job(mw_job *job) {
    mw_reply *reply = (mw_reply *)job;
    reply->answerer(reply->context, reply->value, reply->value ? NULL : &reply->failure);
    mw_reply_release(reply);
}

/* Whether the answer is known now, and was not before. */
static bool decide(mw_reply *reply) {
    mw_receiver *receiver = &reply->receiver;
    bool lost = true;
    if (reply->answered)
        return false;
    for (uint32_t rank; lost && receiver->arrivals;)
        if (mw_receiver_pop(receiver, &reply->value, &rank, &lost, &reply->failure) == MW_OK)
            break;
    if (lost && (reply->holders || receiver->feeds))
        return false;
    if (lost && !reply->failure.code)
        mw_error_set(&reply->failure, MW_UNANSWERED, "the reply port was dropped unanswered");
    reply->answered = true;
    reply->holders++;
    return true;
}

/* A pipe is open, or has just been, so the client's threads have not ended. */
static void on_change(void *context) {
    mw_reply *reply = context;
    if (decide(reply))
        mw_jobs_post(&reply->client->jobs, &reply->job);
}

mw_status mw_reply_create(mw_client *client, mw_answerer *answerer, void *context, mw_reply **out,
                          mw_port **port, mw_error *err) {
    mw_reply *reply = malloc(sizeof *reply);
    if (!reply || !(*port = mw_port_create_for_reply(client, reply))) {
        free(reply);
        return MW_FAIL_MEMORY(err);
    }
    *reply = (mw_reply){.job.run = run_job,
                        .client = mw_session_retain(client),
                        .answerer = answerer,
                        .context = context,
                        .holders = 2,
                        .receiver = {.once = true, .changed = on_change, .context = reply}};
    *out = reply;
    return MW_OK;
}

static mw_status already_answered(mw_error *err) {
    return MW_FAIL(err, MW_STOPPED, "the call has been answered already");
}

mw_status mw_reply_answer(mw_reply *reply, const mw_value *value, const mw_error *failure,
                          mw_error *err) {
    mw_session_lock(reply->client);
    bool first = !reply->answered;
    reply->answered = true;
    if (first && reply->receiver.client)
        mw_receiver_close(&reply->receiver);
    mw_session_unlock(reply->client);
    if (!first)
        return already_answered(err);
    reply->answerer(reply->context, value, failure);
    return MW_OK;
}

mw_status mw_reply_get_address(mw_reply *reply, Pb__Address *address, mw_error *err) {
    mw_session_lock(reply->client);
    mw_status status = reply->answered ? already_answered(err)
                       : reply->receiver.inlet.number
                           ? MW_OK
                           : mw_receiver_open(&reply->receiver, reply->client, err);
    *address = reply->receiver.address;
    mw_session_unlock(reply->client);
    return status;
}

void mw_reply_release(mw_reply *reply) {
    mw_client *client = reply->client;
    mw_session_lock(client);
    reply->holders--;
    bool due = decide(reply);
    bool last = reply->answered && !reply->holders;
    if (last && reply->receiver.client)
        mw_receiver_close(&reply->receiver);
    mw_session_unlock(client);
    if (due)
        run_job(&reply->job);
    if (due || !last)
        return;
    mw_value_destroy(reply->value);
    free(reply);
    mw_session_release(client);
}
