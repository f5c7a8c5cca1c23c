/* Calls: from their responses to a value mesh. */
#include "client/sdk/call.h"

#include "api/clock.h"
#include "api/convert.h"
#include "api/decode.h"
#include "api/status.h"
#include "api/value_codec.h"
#include "client/sdk/message.h"
#include "client/sdk/session.h"
#include "client/sdk/value_mesh.h"

#include <stdlib.h>

/* A large reply that is coming in parts. */
typedef struct assembly {
    mw_blob *blob;
    size_t received;
} assembly;

typedef struct progress {
    mw_value_mesh *values; /* the future's */
    uint32_t count;
    bool has_one_value;
    uint32_t own;         /* the message rank of the client's actor, if the future needs that */
    uint32_t inspected;   /* the arrivals that are known not to be its */
    assembly *assemblies; /* by rank; made on the first part */
} progress;

static void free_progress(void *context) {
    progress *self = context;
    for (uint32_t rank = 0; self->assemblies && rank < self->count; rank++)
        mw_blob_destroy(self->assemblies[rank].blob);
    free(self->assemblies);
    free(self);
}

/* A value that cannot be read is its members' failure, not the call's. */
static mw_status fill(progress *self, const uint32_t *ranks, size_t count, mw_bytes encoded,
                      mw_blob *blob, mw_error *err) {
    mw_value *value;
    mw_status decoded = mw_value_decode(encoded, (mw_backing){.blob = blob}, &value, err);
    Pb__Error error = mw_error_to_pb(decoded, err->message, NULL);
    mw_status status =
        mw_value_mesh_fill(self->values, ranks, count, value, decoded ? &error : NULL, err);
    mw_value_destroy(value);
    return status;
}

static mw_status take_replies(progress *self, const Pb__CallResponse *response, mw_error *err) {
    for (size_t i = 0; i < response->n_replies; i++) {
        const Pb__Reply *reply = response->replies[i];
        MW_TRY(reply->error ? mw_value_mesh_fill(self->values, reply->ranks, reply->n_ranks, NULL,
                                                 reply->error, err)
                            : fill(self, reply->ranks, reply->n_ranks,
                                   mw_binary_bytes(reply->value), NULL, err));
    }
    return MW_OK;
}

static mw_status take_part(progress *self, const Pb__Part *part, mw_bytes data, mw_error *err) {
    if (!self->assemblies && !(self->assemblies = calloc(self->count, sizeof(assembly))))
        return MW_FAIL_MEMORY(err);
    assembly *reply = part->rank < self->count ? &self->assemblies[part->rank] : NULL;
    if (reply && !reply->blob && !(reply->blob = mw_blob_create(part->size)))
        return MW_FAIL(err, MW_NO_MEMORY, "no memory for a reply of %llu bytes",
                       (unsigned long long)part->size);
    if (!reply || part->offset != reply->received || !data.size ||
        data.size > reply->blob->size - reply->received)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the service sent a stray part of a reply");
    mw_blob *blob = reply->blob;
    memcpy(blob->data + reply->received, data.data, data.size);
    reply->received += data.size;
    if (reply->received < blob->size)
        return MW_OK;
    return fill(self, &part->rank, 1, (mw_bytes){blob->data, blob->size}, blob, err);
}

/* Once every member has a result. */
static mw_status conclude(mw_future *future, mw_error *err) {
    const progress *self = future->progress;
    const mw_value *value;
    MW_TRY(mw_value_mesh_check(future->values, err));
    MW_TRY(mw_value_mesh_get(future->values, 0, &value, err));
    future->value = self->has_one_value ? mw_value_copy(value) : NULL;
    return MW_OK;
}

/* An actor may wait in one handler for a call that it sent in an earlier one, and has answered. */
static void notice_own_reply(mw_future *future) {
    progress *self = future->progress;
    while (future->needs_own_actor) {
        uint32_t rank = mw_value_mesh_arrival(self->values, self->inspected);
        if (rank == MW_NO_RANK)
            return;
        future->needs_own_actor = rank != self->own;
        self->inspected++;
    }
}

mw_status mw_call_read_response(mw_future *future, const Pb__Response *response, mw_bytes data,
                                mw_error *err) {
    progress *self = future->progress;
    if (response->kind_case == PB__RESPONSE__KIND_CALL)
        MW_TRY(take_replies(self, response->call, err));
    else if (response->kind_case == PB__RESPONSE__KIND_PART)
        MW_TRY(take_part(self, response->part, data, err));
    notice_own_reply(future);
    if (!response->last)
        return MW_OK;
    if (!mw_value_mesh_full(self->values))
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the service ended a call with replies missing");
    return conclude(future, err);
}

/* The message rank of the client's actor, or MW_NO_RANK if it is not among those. */
static uint32_t find_own_actor(const mw_mesh *actors) {
    const mw_home *home = actors->whole->client->home;
    uint32_t rank;
    uint32_t index;
    bool found = home && home->mesh == actors->whole->id &&
                 mw_region_next(&actors->shape.region, home->rank, &rank, &index) &&
                 rank == home->rank;
    return found ? index : MW_NO_RANK;
}

mw_status mw_call_prepare(mw_future *future, const mw_mesh *actors, mw_reducer reducer,
                          mw_error *err) {
    uint32_t count = mw_shape_count(&actors->shape);
    progress *self = malloc(sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    future->values = mw_value_mesh_create(actors);
    future->reduced = reducer != MW_REDUCE_NONE;
    *self = (progress){.values = future->values,
                       .count = count,
                       .has_one_value = count == 1 || reducer,
                       .own = find_own_actor(actors)};
    future->progress = self;
    future->free_progress = free_progress;
    return self->values ? MW_OK : MW_FAIL_MEMORY(err);
}

static mw_status check_keep(const mw_call_options *options, mw_error *err) {
    if (!(options->keep_for >= 0 && options->keep_for < INT32_MAX))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a result is kept for at most 7 days");
    return mw_name_check("result", options->keep, err);
}

mw_future *mw_call_start(const mw_mesh *actors, const char *endpoint,
                         const mw_call_options *options, const char *format, va_list arguments) {
    return mw_call_start_with_ticket(actors, endpoint, options, 0, format, arguments);
}

mw_future *mw_call_start_with_ticket(const mw_mesh *actors, const char *endpoint,
                                     const mw_call_options *options, uint64_t ticket,
                                     const char *format, va_list arguments) {
    mw_future *future =
        mw_future_create(actors->whole->client, options->keep ? NULL : mw_call_read_response);
    mw_error err;
    if (!future)
        return NULL;
    future->needs_own_actor = !options->keep && find_own_actor(actors) != MW_NO_RANK;
    /* Its host would hold the others' replies for the actor's own. */
    mw_call_options sent = *options;
    sent.eager |= future->needs_own_actor;
    future->ticket = ticket;
    future->timeout = options->timeout;
    future->deadline = options->timeout > 0 ? mw_deadline(options->timeout) : MW_NEVER;
    if ((options->keep ? check_keep(options, &err)
                       : mw_call_prepare(future, actors, options->reducer, &err)) != MW_OK ||
        mw_message_send(actors, endpoint, &sent, future, &err, format, arguments) != MW_OK)
        mw_future_finish(future, err.code, err.message);
    return future;
}

mw_status mw_call_time_out(const mw_future *call, mw_error *err) {
    return MW_FAIL(err, MW_TIMEOUT, "the call timed out after %g seconds", call->timeout);
}

mw_status mw_call_cut_short(mw_future *call, mw_error *cause) {
    Pb__Error error = mw_error_to_pb(cause->code, cause->message, NULL);
    MW_TRY(mw_value_mesh_fill_rest(call->values, &error, cause));
    return conclude(call, cause);
}
