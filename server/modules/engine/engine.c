/* The built-in class "engine": a tensor engine behind the endpoints that tensor.proto describes.
 * Its init takes null or {collective_timeout: seconds}. */
#include "gpu/engine.h"

#include "api/clock.h"
#include "api/value.h"
#include "server/proc/peers.h"

#define COLLECTIVE_TIMEOUT_DEFAULT 600.0

/* NOLINTNEXTLINE(misc-redundant-expression): that they are equal today is the point. */
_Static_assert(MW_LINK_POST_MAX <= MW_POST_MAX, "the collectives' posts must fit the proc's");

typedef struct engine_actor {
    mw_links links;
    mw_engine *engine;
} engine_actor;

static mw_status post(void *actor, uint32_t rank, uint64_t tag, mw_bytes data, mw_error *err) {
    return mw_actor_post(actor, rank, tag, data.data, data.size, err);
}

static mw_status receive(void *actor, uint32_t rank, uint64_t tag, int timeout_ms, mw_bytes *data,
                         mw_error *err) {
    const void *start;
    MW_TRY(mw_actor_receive(actor, rank, tag, timeout_ms, &start, &data->size, err));
    data->data = start;
    return MW_OK;
}

static mw_status check_peer(void *actor, uint32_t rank, mw_error *err) {
    return mw_actor_check_peer(actor, rank, err);
}

static uint32_t host_of(void *actor, uint32_t rank) {
    return mw_actor_host_of(actor, rank);
}

static mw_status read_patience(const mw_message *message, int64_t *patience, mw_error *err) {
    static const char format[] = "{collective_timeout?: f}";
    double seconds = COLLECTIVE_TIMEOUT_DEFAULT;
    const mw_value *settings = mw_message_get_argument(message);
    if (mw_value_kind(settings) != MW_NULL) {
        MW_TRY(mw_value_match(settings, format, err));
        MW_TRY(mw_value_read(settings, err, format, &seconds));
    }
    if (!(seconds > 0))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "collective_timeout must be above 0");
    *patience = seconds < 1e9 ? (int64_t)(seconds * MW_SECOND) : MW_NEVER;
    return MW_OK;
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    engine_actor *self = state;
    mw_actor *actor = mw_message_get_actor(message);
    const mw_backend *backend;
    self->links =
        (mw_links){actor, post, receive, check_peer, host_of, mw_actor_get_shared_fd(actor)};
    mw_member member = {.rank = mw_actor_rank(actor),
                        .shape = mw_actor_get_shape(actor),
                        .clock = &mw_system_clock,
                        .links = &self->links};
    MW_TRY(read_patience(message, &member.patience, err));
    MW_TRY(mw_backend_load(mw_actor_device(actor), mw_actor_get_plugin_dir(actor), &backend, err));
    return mw_engine_create(&member, backend, backend->collectives, &self->engine, err);
}

static mw_engine *engine_of(void *state) {
    return ((engine_actor *)state)->engine;
}

static void cleanup(void *state) {
    mw_engine_destroy(engine_of(state));
}

static mw_status run(void *state, mw_message *message, mw_error *err) {
    const void *program;
    size_t size;
    MW_TRY(mw_message_read(message, err, "b", &program, &size));
    mw_engine_run(engine_of(state), (mw_bytes){program, size});
    return MW_OK;
}

static mw_status read_number(const mw_message *message, uint64_t *number, mw_error *err) {
    int64_t given;
    MW_TRY(mw_message_read(message, err, "I", &given));
    if (given < 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the argument must not be negative");
    *number = (uint64_t)given;
    return MW_OK;
}

static mw_status reply_with_shard(void *message, const mw_array *shard, mw_error *err) {
    return mw_message_reply(message, err, "T", shard);
}

static mw_status fetch(void *state, mw_message *message, mw_error *err) {
    uint64_t number;
    MW_TRY(read_number(message, &number, err));
    return mw_engine_fetch(engine_of(state), number, reply_with_shard, message, err);
}

static mw_status tell_epoch(void *state, mw_message *message, mw_error *err) {
    const mw_actor *actor = mw_message_get_actor(message);
    return mw_message_reply(
        message, err, "{epoch: I, rank: I, size: I}", (int64_t)mw_engine_epoch(engine_of(state)),
        (int64_t)mw_actor_rank(actor), (int64_t)mw_shape_count(mw_actor_get_shape(actor)));
}

static mw_status claim(void *state, mw_message *message, mw_error *err) {
    uint64_t epoch;
    MW_TRY(read_number(message, &epoch, err));
    return mw_engine_claim(engine_of(state), epoch, err);
}

static mw_status synchronise(void *state, mw_message *message, mw_error *err) {
    uint64_t epoch;
    MW_TRY(read_number(message, &epoch, err));
    return mw_engine_sync(engine_of(state), epoch, err);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(run, "b", "Runs an encoded milkweed.v1.Program"),
    MW_ENDPOINT(fetch, "I", "Returns its shard of the tensor with that number"),
    {"epoch", tell_epoch, "", "Returns the controller's epoch, its rank and the mesh's size"},
    MW_ENDPOINT(claim, "I", "Starts afresh for the controller of a later epoch"),
    {"sync", synchronise, "I", "Waits for the device, and reports that epoch's first error"},
    {0},
};

static const mw_class engine_class = {
    .name = "engine",
    .state_size = sizeof(engine_actor),
    .init = init,
    .cleanup = cleanup,
    .endpoints = endpoints,
};

MW_MODULE(&engine_class);
