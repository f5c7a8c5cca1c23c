/* Actors that spawn others: a "parent" supervises, and a "bystander" does not. */
#include <milkweed/actor_client.h>

typedef struct parent {
    mw_mesh *children;
    int failures;
    uint32_t restarts; /* of its children */
} parent;

static mw_status adopt(void *state, mw_message *message, mw_error *err) {
    parent *self = state;
    const char *class_name;
    MW_TRY(mw_message_read(message, err, "s", &class_name));
    mw_spawn_options options = {
        .size = sizeof options, .name = class_name, .restarts = self->restarts};
    MW_TRY(mw_await_mesh(mw_spawn(mw_message_get_client(message), "host=2", class_name, &options),
                         &self->children, err));
    return mw_message_reply(message, err, "M", self->children);
}

/* The argument, if there is one, is the incarnation whose init fails. */
static mw_status init(void *state, mw_message *message, mw_error *err) {
    int unlucky = 0;
    if (mw_value_kind(mw_message_get_argument(message)) != MW_NULL)
        MW_TRY(mw_message_read(message, err, "i", &unlucky));
    ((parent *)state)->restarts = unlucky > 0;
    return mw_actor_incarnation(mw_message_get_actor(message)) == (uint32_t)unlucky
               ? MW_FAIL(err, MW_HANDLER_ERROR, "incarnation %d is unlucky", unlucky)
               : MW_OK;
}

static mw_status poke(void *state, mw_message *message, mw_error *err) {
    MW_TRY(mw_cast(((parent *)state)->children, "add", err, "i", 1));
    return mw_client_flush(mw_message_get_client(message), 60, err);
}

static mw_status count(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "i", ((parent *)state)->failures);
}

static mw_status bear_one(void *state, mw_actor *actor, const mw_event *event, mw_error *err) {
    (void)actor;
    return ((parent *)state)->failures++
               ? MW_FAIL(err, MW_HANDLER_ERROR, "rank %u is one too many", event->rank)
               : MW_OK;
}

static void cleanup(void *state) {
    mw_mesh_destroy(((parent *)state)->children);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(adopt, "s", ""), MW_ENDPOINT(count, "", ""), MW_ENDPOINT(poke, "", ""), {0}};
static const mw_class careful = {"parent", sizeof(parent), .cleanup = cleanup,
                                 .endpoints = endpoints, .supervise = bear_one};
static const mw_class careless = {"bystander", sizeof(parent), .init = init, .cleanup = cleanup,
                                  .endpoints = endpoints};
MW_MODULE(&careful, &careless);
