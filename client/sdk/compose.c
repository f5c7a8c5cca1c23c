/* Futures that are made from others: then, all and any. */
#include "api/value.h"
#include "client/sdk/session.h"

#include <stdlib.h>

static void lock(mw_client *client) {
    if (client)
        mw_session_lock(client);
}

static void unlock(mw_client *client) {
    if (client)
        mw_session_unlock(client);
}

typedef struct sequel {
    mw_watcher watcher;
    mw_job job;
    mw_future *first, *result;
    mw_continuation *continuation;
    void *context;
} sequel;

static void run_sequel(mw_job *job) {
    sequel *self = (sequel *)((char *)job - offsetof(sequel, job));
    mw_client *client = self->result->client;
    mw_value *value = NULL;
    mw_error err;
    mw_error_set(&err, MW_OK, "a continuation failed");
    mw_status status = self->continuation(self->first, self->context, &value, &err);
    if (status == MW_OK && !value)
        status = mw_value_create_null(&value, &err);
    lock(client);
    self->result->value = status == MW_OK ? mw_value_copy(value) : NULL;
    mw_future_finish(self->result, status, err.message);
    if (client)
        mw_session_notify(client);
    unlock(client);
    mw_value_destroy(value);
    mw_future_destroy(self->first);
    mw_future_destroy(self->result);
    free(self);
}

/* The thread ends only when every future has, so it is there to be posted to. */
static void queue_sequel(mw_watcher *watcher) {
    sequel *self = (sequel *)watcher;
    self->first->client->watched--;
    mw_jobs_post(&self->first->client->jobs, &self->job);
}

mw_future *mw_future_then(mw_future *future, mw_continuation *continuation, void *context) {
    if (!future)
        return NULL;
    mw_client *client = future->client;
    if (!continuation)
        return mw_future_create_failed(
            client, &(mw_error){MW_INVALID_ARGUMENT, "the continuation is NULL"});
    sequel *self = malloc(sizeof *self);
    mw_future *result = self ? mw_future_create(client, NULL) : NULL;
    if (!result) {
        free(self);
        return NULL;
    }
    result->needs_own_actor = future->needs_own_actor && !atomic_load(&future->done);
    *self = (sequel){.watcher.on_done = queue_sequel,
                     .job.run = run_sequel,
                     .first = mw_future_retain(future),
                     .result = mw_future_retain(result),
                     .continuation = continuation,
                     .context = context};
    lock(client);
    bool waits = client && !atomic_load(&future->done);
    if (waits) {
        DL_APPEND(future->watchers, &self->watcher);
        client->watched++;
        mw_session_keep_moving(client);
    }
    bool queued = waits || (client && mw_jobs_post(&client->jobs, &self->job));
    unlock(client);
    if (!queued)
        run_sequel(&self->job);
    return result;
}

typedef struct member {
    mw_watcher watcher;
    struct group *group;
    mw_future *future;
} member;

typedef struct group {
    mw_future *result;
    bool any;
    size_t count, unfinished;
    member members[];
} group;

static void finish_any(const group *self) {
    size_t index = 0;
    mw_error err;
    while (!atomic_load(&self->members[index].future->done))
        index++;
    mw_status status = mw_value_create_int(&self->result->value, (int64_t)index, &err);
    mw_future_finish(self->result, status, err.message);
}

static void finish_all(const group *self) {
    const mw_future *failed = self->members[0].future;
    for (size_t i = 1; i < self->count && failed->status == MW_OK; i++)
        failed = self->members[i].future;
    mw_future_finish(self->result, failed->status,
                     failed->message ? failed->message : mw_status_name(failed->status));
}

static void finish_if_due(group *self) {
    if (self->any ? self->unfinished == self->count : self->unfinished > 0)
        return;
    for (member *each = self->members; each < self->members + self->count; each++)
        if (each->watcher.prev)
            DL_DELETE(each->future->watchers, &each->watcher);
    (self->any ? finish_any : finish_all)(self);
    for (size_t i = 0; i < self->count; i++)
        mw_future_destroy(self->members[i].future);
    mw_future_destroy(self->result);
    free(self);
}

static void on_member_done(mw_watcher *watcher) {
    group *self = ((member *)watcher)->group;
    self->unfinished--;
    finish_if_due(self);
}

static mw_status find_client(mw_future *const *futures, size_t count, mw_client **client,
                             mw_error *err) {
    if (!futures || !count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "there are no futures to combine");
    for (size_t i = 0; i < count; i++) {
        if (!futures[i])
            return MW_FAIL(err, MW_NO_MEMORY, "future %zu is NULL: memory ran out", i);
        if (*client && futures[i]->client && futures[i]->client != *client)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "future %zu is of another client", i);
        *client = *client ? *client : futures[i]->client;
    }
    return MW_OK;
}

static mw_future *combine(mw_future *const *futures, size_t count, bool any) {
    mw_client *client = NULL;
    mw_error err;
    if (find_client(futures, count, &client, &err) != MW_OK)
        return mw_future_create_failed(client, &err);
    group *self = malloc(sizeof *self + count * sizeof(member));
    mw_future *result = self ? mw_future_create(client, NULL) : NULL;
    if (!result) {
        free(self);
        return NULL;
    }
    *self = (group){.result = mw_future_retain(result), .any = any, .count = count};
    size_t own = 0;
    lock(client);
    for (size_t i = 0; i < count; i++) {
        self->members[i] =
            (member){{.on_done = on_member_done}, self, mw_future_retain(futures[i])};
        if (atomic_load(&futures[i]->done))
            continue;
        DL_APPEND(futures[i]->watchers, &self->members[i].watcher);
        self->unfinished++;
        own += futures[i]->needs_own_actor;
    }
    result->needs_own_actor = any ? own == count : own > 0;
    finish_if_due(self);
    unlock(client); /* NOLINT(clang-analyzer-unix.Malloc): an unfinished member's watcher has it */
    return result;
}

mw_future *mw_future_all(mw_future *const *futures, size_t count) {
    return combine(futures, count, false);
}

mw_future *mw_future_any(mw_future *const *futures, size_t count) {
    return combine(futures, count, true);
}
