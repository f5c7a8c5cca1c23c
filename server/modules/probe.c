/* The built-in class `probe`, for checking a cluster. */
#include "api/clock.h"

#include <milkweed/actor.h>
#include <signal.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

typedef struct probe {
    mw_value *total;
} probe;

/* The argument, if there is one, is the total to start from. */
static mw_status init(void *state, mw_message *message, mw_error *err) {
    probe *self = state;
    const mw_value *start = mw_message_get_argument(message);
    if (mw_value_kind(start) == MW_NULL)
        return mw_value_create(&self->total, err, "i", 0);
    MW_TRY(mw_message_read(message, err, "f", &(double){0}));
    self->total = mw_value_copy(start);
    return MW_OK;
}

static void cleanup(void *state) {
    mw_value_destroy(((probe *)state)->total);
}

static mw_status echo(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(message, err, "v", mw_message_get_argument(message));
}

static mw_status get(void *state, mw_message *message, mw_error *err) {
    return mw_message_reply(message, err, "v", ((probe *)state)->total);
}

static mw_status add(void *state, mw_message *message, mw_error *err) {
    probe *self = state;
    mw_value *sum;
    MW_TRY(
        mw_value_reduce(MW_REDUCE_SUM, self->total, mw_message_get_argument(message), &sum, err));
    mw_value_destroy(self->total);
    self->total = sum;
    return get(state, message, err);
}

static mw_status whoami(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(
        message, err, "{rank: I, message_rank: I, message_size: I, uid: I, pid: I}",
        (int64_t)mw_actor_rank(mw_message_get_actor(message)), (int64_t)mw_message_rank(message),
        (int64_t)mw_message_size(message), (int64_t)getuid(), (int64_t)getpid());
}

static mw_status sleep_for(void *state, mw_message *message, mw_error *err) {
    (void)state;
    double seconds;
    MW_TRY(mw_message_read(message, err, "f", &seconds));
    if (!(seconds >= 0 && seconds <= 1e9))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "cannot sleep for %g seconds", seconds);
    int64_t end = mw_deadline(seconds);
    for (int64_t now; (now = mw_now()) < end && !mw_message_cancelled(message);) {
        struct timespec step = mw_timespec(end - now < MW_SECOND / 20 ? end - now : MW_SECOND / 20);
        nanosleep(&step, NULL);
    }
    return MW_OK;
}

static mw_status fail(void *state, mw_message *message, mw_error *err) {
    (void)state;
    const char *text = "failed on request";
    if (mw_value_kind(mw_message_get_argument(message)) != MW_NULL)
        MW_TRY(mw_message_read(message, err, "s", &text));
    return MW_FAIL(err, MW_HANDLER_ERROR, "%s", text);
}

static mw_status crash(void *state, mw_message *message, mw_error *err) {
    (void)state;
    (void)message;
    /* No core file for a crash that was asked for. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    (void)raise(SIGSEGV);
    return MW_FAIL(err, MW_INTERNAL, "the proc survived SIGSEGV");
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(echo, "v", "Returns its argument"),
    MW_ENDPOINT(add, "f", "Adds to the running total, and returns it"),
    MW_ENDPOINT(get, "", "Returns the running total"),
    MW_ENDPOINT(whoami, "", "Returns its ranks, its uid and its pid"),
    {"sleep", sleep_for, "f", "Waits for so many seconds, or until the call is cancelled"},
    MW_ENDPOINT(fail, "", "Reports an error, with the argument as its message"),
    MW_ENDPOINT(crash, "", "Ends the proc with SIGSEGV"),
    {0},
};

static const mw_class probe_class = {.name = "probe",
                                     .state_size = sizeof(probe),
                                     .init = init,
                                     .cleanup = cleanup,
                                     .endpoints = endpoints};

MW_MODULE(&probe_class);
