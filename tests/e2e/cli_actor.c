/* A module for the command line's tests: an actor that keeps the argument of its init. */
#include <milkweed/actor.h>

static mw_status init(void *state, mw_message *message, mw_error *err) {
    const mw_value *argument = mw_message_get_argument(message);
    if (mw_value_kind(argument) == MW_NULL)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "nothing to keep");
    *(mw_value **)state = mw_value_copy(argument);
    return MW_OK;
}

static void cleanup(void *state) {
    mw_value_destroy(*(mw_value **)state);
}

static mw_status show(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "v", *(mw_value **)state);
}

static const mw_class keeper = {
    .name = "keeper",
    .state_size = sizeof(mw_value *),
    .init = init,
    .cleanup = cleanup,
    .endpoints = (const mw_endpoint[]){{.name = "show", .handler = show}, {0}},
};

MW_MODULE(&keeper);
