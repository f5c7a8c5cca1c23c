/* Carrying on when the service has been started again. The hosts have kept what they had, and drop
 * repeats, so the link sends again all that they are not known to have, and claims the replies of
 * the older calls. */
#include "api/convert.h"
#include "api/status.h"
#include "client/sdk/call.h"
#include "client/sdk/pipe.h"
#include "client/sdk/session.h"

#include <sched.h>

static const mw_error unknown = {
    MW_OUTCOME_UNKNOWN, "the service was started again while this was under way, and what became "
                        "of it is not known"};

typedef struct replay {
    mw_client *client;
    mw_future *next; /* the oldest pending one that has not been seen to */
    mw_outbox frames;
} replay;

static void claim(replay *self, const mw_future *future) {
    Pb__Region region = mw_region_to_pb(&future->aim.region);
    Pb__Target target = PB__TARGET__INIT;
    target.mesh_case = PB__TARGET__MESH_ID;
    target.id = future->aim.mesh;
    target.members_case =
        future->aim.whole ? PB__TARGET__MEMBERS__NOT_SET : PB__TARGET__MEMBERS_REGION;
    target.region = &region;
    Pb__CallRequest call = PB__CALL_REQUEST__INIT;
    Pb__FetchRequest fetch = PB__FETCH_REQUEST__INIT;
    call.target = fetch.target = &target;
    call.barrier = true;
    call.reducer = future->aim.reducer;
    call.eager = future->aim.eager;
    fetch.what_case = PB__FETCH_REQUEST__WHAT_TENSOR;
    Pb__Request request = PB__REQUEST__INIT;
    request.sequence = future->sequence;
    request.claim = true;
    request.kind_case = future->aim.fetch ? PB__REQUEST__KIND_FETCH : PB__REQUEST__KIND_CALL;
    if (future->aim.fetch)
        request.fetch = &fetch;
    else
        request.call = &call;
    mw_outbox_add_frame(&self->frames, &request.base, (mw_bytes){0});
}

/* Sees to the futures whose requests are older than `sequence`, and so no longer at hand. */
static void pass_older(replay *self, uint64_t sequence) {
    for (mw_future *future; (future = self->next) && future->sequence < sequence;) {
        self->next = future->hh.next;
        future->stranded = future->answered || !future->aim.mesh;
        if (!future->stranded)
            claim(self, future);
    }
}

static bool is_wanted(replay *self, const Pb__Request *request) {
    mw_future *future = self->next;
    if (future && future->sequence == request->sequence) {
        self->next = future->hh.next;
        future->stranded = future->answered;
        return !future->stranded;
    }
    if (request->kind_case == PB__REQUEST__KIND_CAST ||
        request->kind_case == PB__REQUEST__KIND_CHUNK)
        return request->sequence > self->client->acknowledged;
    return request->kind_case == PB__REQUEST__KIND_CANCEL;
}

static mw_status on_request(void *context, void *frame, mw_bytes data, mw_error *err) {
    replay *self = context;
    const Pb__Request *request = frame;
    (void)err;
    pass_older(self, request->sequence);
    if (is_wanted(self, request))
        mw_outbox_add_frame(&self->frames, &request->base, data);
    return MW_OK;
}

static void sift(replay *self, mw_outbox *batches) {
    for (mw_parcel *batch; (batch = mw_outbox_take(batches));) {
        mw_bytes bytes = {batch->buffer.data, batch->buffer.size};
        mw_error err;
        if (mw_batch_read(&pb__request__descriptor, bytes, on_request, self, &err) != MW_OK)
            self->frames.failed = true;
        mw_parcel_destroy(batch);
    }
    self->frames.failed |= batches->failed;
}

/* Ending a future can end others, so each search starts afresh. */
static void fail_stranded(mw_client *client) {
    for (mw_future *future = client->pending; future;) {
        if (!future->stranded) {
            future = future->hh.next;
            continue;
        }
        if (future->values || future->cancellable)
            mw_call_give_up(future, unknown);
        else
            mw_session_settle(client, future, unknown.code, &unknown);
        future = client->pending;
    }
}

void mw_replay_link(mw_client *client) {
    replay self = {.client = client, .next = client->pending};
    mw_outbox sent = {0};
    if (client->closed.code)
        return;
    if (!client->transport->recall(client->transport, client->writing, &sent)) {
        sched_yield();
        return;
    }
    client->writing = false;
    sift(&self, &sent);
    sift(&self, &client->outbox);
    pass_older(&self, UINT64_MAX);
    client->outbox = self.frames;
    mw_accounts_clear(client);

    Pb__Replayed replayed = PB__REPLAYED__INIT;
    replayed.last_event = client->events.last_failure;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_REPLAYED;
    request.replayed = &replayed;
    if (mw_session_send(client, &request, (mw_bytes){0}, NULL, NULL) != MW_OK)
        return;
    while (client->pipes)
        mw_pipe_close(client->pipes, &unknown);
    fail_stranded(client);
}

void mw_replay_give_up(mw_client *client, uint64_t through) {
    for (mw_future *future = client->pending; future && future->sequence <= through;
         future = future->hh.next)
        future->stranded = !future->aim.mesh;
    fail_stranded(client);
}

void mw_replay_note_aim(mw_future *future, const Pb__Request *request) {
    bool fetch = request->kind_case == PB__REQUEST__KIND_FETCH &&
                 request->fetch->what_case == PB__FETCH_REQUEST__WHAT_TENSOR;
    if (!fetch && (request->kind_case != PB__REQUEST__KIND_CALL || *request->call->keep))
        return;
    const Pb__Target *target = fetch ? request->fetch->target : request->call->target;
    mw_aim *aim = &future->aim;
    aim->mesh = target->id;
    aim->fetch = fetch;
    aim->eager = !fetch && request->call->eager;
    aim->reducer = fetch ? PB__REDUCER__REDUCER_UNSPECIFIED : request->call->reducer;
    if ((aim->whole = target->members_case != PB__TARGET__MEMBERS_REGION))
        return;
    aim->region.offset = target->region->offset;
    for (aim->region.dims = 0; aim->region.dims < target->region->n_sizes; aim->region.dims++) {
        aim->region.sizes[aim->region.dims] = target->region->sizes[aim->region.dims];
        aim->region.strides[aim->region.dims] = target->region->strides[aim->region.dims];
    }
}
