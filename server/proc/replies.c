/* Replies on their way to the agent, from whichever thread has one. */
#include "api/clock.h"
#include "api/value_codec.h"
#include "server/proc/actor.h"

#include <stdlib.h>
#include <string.h>

typedef struct reply {
    mw_actor *actor;
    mw_record record;
} reply;

static bool may_send(const mw_actor *actor, uint32_t part) {
    return (int32_t)(part - mw_lane_count_proceeds(&actor->channel)) < MW_PARTS_IN_FLIGHT ||
           atomic_load(&actor->ended);
}

/* Waits until the caller has read enough for one more part's worth. */
static void await_reader(mw_actor *actor) {
    uint32_t part = atomic_fetch_add(&actor->parts_sent, 1);
    while (!may_send(actor, part)) {
        uint32_t ticket = mw_lane_doze(&actor->channel);
        if (!may_send(actor, part))
            mw_lane_sleep(&actor->channel, ticket, MW_NEVER);
    }
}

static void send_whole(reply *self, const void *payload, size_t size) {
    mw_actor *actor = self->actor;
    size_t before =
        atomic_fetch_add_explicit(&actor->small_reply_bytes, size, memory_order_relaxed);
    self->record.kind = MW_RECORD_REPLY;
    self->record.size = (uint32_t)size;
    self->record.credit = before / MW_CHUNK_SIZE != (before + size) / MW_CHUNK_SIZE;
    if (self->record.credit)
        await_reader(actor);
    mw_actor_send(actor, &self->record, payload);
}

static mw_status send_part(void *context, mw_bytes part, mw_error *err) {
    (void)err;
    reply *self = context;
    await_reader(self->actor);
    self->record.size = (uint32_t)part.size;
    mw_actor_send(self->actor, &self->record, part.data);
    return MW_OK;
}

/* The agent takes one at a time. */
static mw_status send_large(reply *self, const mw_value *value, mw_error *err) {
    self->record.kind = MW_RECORD_PART;
    self->record.total = value->encoded_size;
    pthread_mutex_lock(&self->actor->large_reply);
    mw_status status = mw_value_encode_chunks(value, send_part, self, err);
    pthread_mutex_unlock(&self->actor->large_reply);
    return status;
}

mw_status mw_actor_reply(mw_actor *actor, const mw_record *call, const mw_value *value,
                         mw_error *err) {
    reply self = {actor, {.sender = call->sender, .sequence = call->sequence}};
    uint8_t small[1024];
    size_t size = value ? value->encoded_size : 0;
    if (size > MW_INLINE_MAX)
        return send_large(&self, value, err);
    uint8_t *encoded = size <= sizeof small ? small : malloc(size);
    if (!encoded)
        return MW_FAIL(err, MW_NO_MEMORY, "out of memory");
    if (value)
        mw_value_encode(value, encoded);
    send_whole(&self, value ? encoded : NULL, size);
    if (encoded != small)
        free(encoded);
    return MW_OK;
}

void mw_actor_reply_error(mw_actor *actor, const mw_record *call, const mw_error *failure) {
    reply self = {
        actor,
        {.sender = call->sender, .sequence = call->sequence, .code = (uint16_t)failure->code}};
    send_whole(&self, failure->message, strlen(failure->message));
}
