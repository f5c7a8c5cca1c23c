#include "api/clock.h"
#include "api/status.h"
#include "client/sdk/session.h"
#include "client/sdk/value_mesh.h"

#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

mw_future *mw_future_create(mw_client *client, mw_response_reader *reader) {
    mw_future *future = malloc(sizeof *future);
    if (future)
        *future = (mw_future){.references = 1,
                              .client = mw_session_retain(client),
                              .fd = -1,
                              .deadline = MW_NEVER,
                              .reader = reader};
    return future;
}

mw_future *mw_future_create_with(mw_client *client, mw_response_reader *reader,
                                 const void *progress, size_t size) {
    void *copy = malloc(size);
    mw_future *future = copy ? mw_future_create(client, reader) : NULL;
    if (!future) {
        free(copy);
        return NULL;
    }
    future->progress = memcpy(copy, progress, size);
    future->free_progress = free;
    return future;
}

mw_future *mw_future_create_failed(mw_client *client, const mw_error *error) {
    mw_future *future = mw_future_create(client, NULL);
    if (future)
        mw_future_finish(future, error->code, error->message);
    return future;
}

mw_future *mw_future_retain(mw_future *future) {
    if (future)
        atomic_fetch_add_explicit(&future->references, 1, memory_order_relaxed);
    return future;
}

void mw_future_destroy(mw_future *future) {
    if (!future || atomic_fetch_sub_explicit(&future->references, 1, memory_order_acq_rel) > 1)
        return;
    if (future->fd >= 0)
        close(future->fd);
    free(future->message);
    mw_value_destroy(future->value);
    mw_value_mesh_destroy(future->values);
    mw_mesh_destroy(future->mesh);
    mw_future_destroy(future->source);
    mw_session_release(future->client);
    free(future);
}

void mw_future_finish(mw_future *future, mw_status status, const char *message) {
    future->status = status;
    future->message = status == MW_OK ? NULL : strdup(message);
    if (future->progress)
        future->free_progress(future->progress);
    future->progress = NULL;
    atomic_store_explicit(&future->done, true, memory_order_release);
    /* A fork's child shares the descriptor with its parent. */
    if (future->fd >= 0 && !future->client->disowned) {
        eventfd_write(future->fd, 1);
        future->client->watched--;
    }
    for (mw_watcher *watcher; (watcher = future->watchers);) {
        DL_DELETE(future->watchers, watcher);
        watcher->prev = NULL;
        watcher->on_done(watcher);
    }
}

mw_status mw_response_expect(const Pb__Response *response, Pb__Response__KindCase kind,
                             mw_error *err) {
    if (response->kind_case != kind)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the service sent a response of kind %d, not %d",
                       (int)response->kind_case, (int)kind);
    return MW_OK;
}

static bool is_done(const mw_client *client, const void *future) {
    (void)client;
    return atomic_load_explicit(&((const mw_future *)future)->done, memory_order_acquire);
}

static bool wait_until(mw_future *future, int64_t deadline) {
    if (is_done(NULL, future))
        return true;
    mw_session_lock(future->client);
    bool done = mw_session_wait(future->client, is_done, future, deadline);
    mw_session_unlock(future->client);
    return done;
}

static bool would_deadlock(const mw_future *future, double timeout) {
    return future->needs_own_actor && timeout != 0 &&
           pthread_equal(pthread_self(), future->client->home->thread);
}

static mw_status refuse_deadlock(mw_error *err) {
    return MW_FAIL(err, MW_DEADLOCK,
                   "an actor cannot wait for a call to itself, or for its own end: cast instead, "
                   "or leave itself out of the slice");
}

mw_status mw_future_wait(mw_future *future, double timeout, mw_error *err) {
    if (!future)
        return MW_FAIL_MEMORY(err);
    if (would_deadlock(future, timeout) && !is_done(NULL, future))
        return refuse_deadlock(err);
    if (!wait_until(future, mw_deadline(timeout)))
        return MW_FAIL(err, MW_TIMEOUT, "the future has not ended after %g seconds", timeout);
    if (future->status == MW_OK)
        return MW_OK;
    return MW_FAIL(err, future->status, "%s",
                   future->message ? future->message : mw_status_name(future->status));
}

bool mw_future_done(mw_future *future) {
    return !future || wait_until(future, 0);
}

const mw_value_mesh *mw_future_get_values(mw_future *future) {
    bool there =
        future && is_done(NULL, future) && future->values && mw_value_mesh_full(future->values);
    return there ? future->values : NULL;
}

const mw_value *mw_future_get_value(mw_future *future) {
    return future && is_done(NULL, future) ? future->value : NULL;
}

const mw_mesh *mw_future_get_mesh(mw_future *future) {
    return future && is_done(NULL, future) ? future->mesh : NULL;
}

static bool has_next(const mw_client *client, const void *context) {
    const mw_future *call = context;
    return is_done(client, call) ||
           mw_value_mesh_arrival(call->values, call->replies_taken) != MW_NO_RANK;
}

/* Whether the next reply is there, or is one that needs the actor's own. */
static bool has_next_or_last(const mw_client *client, const void *context) {
    const mw_future *call = context;
    size_t count = mw_shape_count(mw_value_mesh_get_shape(call->values));
    return has_next(client, call) ||
           (call->needs_own_actor && (call->reduced || call->replies_taken + 1 == count));
}

mw_status mw_future_next(mw_future *call, double timeout, uint32_t *rank, const mw_value **reply,
                         mw_error *err) {
    *rank = MW_NO_RANK;
    *reply = NULL;
    if (!call || (!call->values && is_done(NULL, call)))
        MW_TRY(mw_future_wait(call, 0, err));
    if (!call || !call->values)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the future is not a call's");
    mw_session_lock(call->client);
    bool in_time =
        mw_session_wait(call->client, would_deadlock(call, timeout) ? has_next_or_last : has_next,
                        call, mw_deadline(timeout));
    bool stuck = in_time && !has_next(call->client, call);
    *rank = mw_value_mesh_arrival(call->values, call->replies_taken);
    call->replies_taken += *rank != MW_NO_RANK;
    mw_session_unlock(call->client);
    if (*rank != MW_NO_RANK)
        return mw_value_mesh_get(call->values, *rank, reply, err);
    if (stuck)
        return refuse_deadlock(err);
    if (!in_time)
        return MW_FAIL(err, MW_TIMEOUT, "no reply has come in %g seconds", timeout);
    if (!mw_value_mesh_full(call->values))
        MW_TRY(mw_future_wait(call, 0, err));
    return MW_FAIL(err, MW_NOT_FOUND, "every reply has been taken");
}

mw_status mw_await(mw_future *future, mw_error *err) {
    mw_status status = mw_future_wait(future, MW_FOREVER, err);
    mw_future_destroy(future);
    return status;
}

/* Ends an await. `missing` says what the future lacks if it has no such result. */
static mw_status deliver(mw_future *future, mw_status status, const void *result,
                         const char *missing, mw_error *err) {
    mw_future_destroy(future);
    if (status == MW_OK && !result)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the future's result is not %s", missing);
    return status;
}

mw_status mw_await_mesh(mw_future *future, mw_mesh **mesh, mw_error *err) {
    mw_status status = mw_future_wait(future, MW_FOREVER, err);
    *mesh = mw_mesh_copy(mw_future_get_mesh(future));
    return deliver(future, status, *mesh, "a mesh", err);
}

mw_status mw_await_value(mw_future *future, mw_value **value, mw_error *err) {
    mw_status status = mw_future_wait(future, MW_FOREVER, err);
    *value = mw_value_copy(mw_future_get_value(future));
    return deliver(future, status, *value,
                   "one value: for a call to several members, use mw_await_values", err);
}

mw_status mw_await_values(mw_future *future, mw_value_mesh **values, mw_error *err) {
    mw_status status = mw_future_wait(future, MW_FOREVER, err);
    *values = mw_value_mesh_retain(mw_future_get_values(future));
    return deliver(future, status, *values, "a value mesh", err);
}

static mw_status open_fd(mw_future *future, int *fd, mw_error *err) {
    bool done = is_done(NULL, future);
    if (future->fd < 0) {
        future->fd = eventfd(done, EFD_CLOEXEC | EFD_NONBLOCK);
        if (future->fd < 0)
            return MW_FAIL_ERRNO(err, "cannot make a descriptor for the future");
        if (!done) {
            future->client->watched++;
            mw_session_keep_moving(future->client);
        }
    }
    *fd = future->fd;
    return MW_OK;
}

mw_status mw_future_get_fd(mw_future *future, int *fd, mw_error *err) {
    if (!future)
        return MW_FAIL_MEMORY(err);
    if (!future->client)
        return open_fd(future, fd, err);
    mw_session_lock(future->client);
    mw_status status = open_fd(future, fd, err);
    mw_session_unlock(future->client);
    return status;
}
