/* Feeds. Each engine calls one actor for its batches, and keeps some calls under way. So the data
 * does not pass through the controller, and no more of it waits than was asked for. */
#include "api/invocation.h"
#include "api/name.h"
#include "api/status.h"
#include "server/modules/engine/callees.h"

#include <milkweed/actor_client.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    AHEAD_MAX = 1024
};

typedef struct feed {
    mw_mesh *actor;
    char endpoint[MW_NAME_MAX + 1];
    int64_t rank, size;
    int ahead;

    pthread_mutex_t lock; /* several streams may have borrowed it */
    int64_t taken;
    mw_future *calls[]; /* by batch, modulo `ahead` */
} feed;

static void destroy(void *object) {
    feed *self = object;
    for (int i = 0; i < self->ahead; i++) {
        mw_future_cancel(self->calls[i]);
        mw_future_destroy(self->calls[i]);
    }
    mw_mesh_destroy(self->actor);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

static const mw_object_type feed_type = {"feed", destroy};

static void ask(feed *self, int64_t batch) {
    self->calls[batch % self->ahead] = mw_call_one(
        self->actor, self->endpoint, "{batch: I, rank: I, size: I}", batch, self->rank, self->size);
}

/* Each actor serves an equal run of ranks. */
static mw_status choose_actor(feed *self, mw_client *client, const mw_value *reference,
                              mw_error *err) {
    char point[MW_SHAPE_TEXT_MAX];
    mw_mesh *actors;
    MW_TRY(mw_await_mesh(mw_mesh_open(client, reference), &actors, err));
    const mw_shape *shape = mw_mesh_get_shape(actors);
    uint32_t count = mw_shape_count(shape);
    mw_shape_format_point(shape, (uint32_t)(self->rank * count / self->size), point);
    mw_status status = self->size % count
                           ? MW_FAIL(err, MW_WRONG_MESH, "%u actors cannot share %d engines evenly",
                                     count, (int)self->size)
                           : mw_mesh_slice(actors, point, &self->actor, err);
    mw_mesh_destroy(actors);
    return status;
}

mw_status mw_feed_open(mw_invocation *call, mw_error *err) {
    const mw_neighbourhood *home = call->context;
    const mw_value *actors;
    const char *endpoint;
    int ahead;
    MW_TRY(mw_invocation_read(call, err, "{actors: M, endpoint: s, ahead: i}", &actors, &endpoint,
                              &ahead));
    MW_TRY(mw_name_check("endpoint", endpoint, err));
    if (ahead < 1 || ahead > AHEAD_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a feed is from 1 to %d batches ahead", AHEAD_MAX);
    feed *self = calloc(1, sizeof *self + (size_t)ahead * sizeof(mw_future *));
    if (!self)
        return MW_FAIL_MEMORY(err);
    *self = (feed){.rank = call->rank, .size = mw_shape_count(call->shape), .ahead = ahead};
    pthread_mutex_init(&self->lock, NULL);
    snprintf(self->endpoint, sizeof self->endpoint, "%s", endpoint);
    MW_TRY(mw_invocation_give_object(call, 0, &feed_type, self, err));
    MW_TRY(choose_actor(self, home->client, actors, err));
    for (int batch = 0; batch < ahead; batch++)
        ask(self, batch);
    return MW_OK;
}

mw_status mw_feed_next(mw_invocation *call, mw_error *err) {
    const mw_neighbourhood *home = call->context;
    feed *self;
    MW_TRY(mw_invocation_get_object(call, 0, &feed_type, &self, err));
    pthread_mutex_lock(&self->lock);
    int64_t batch = self->taken++;
    mw_future *reply = self->calls[batch % self->ahead];
    ask(self, batch + self->ahead);
    pthread_mutex_unlock(&self->lock);
    mw_status status = mw_future_wait(reply, home->patience, err);
    if (status == MW_OK)
        status = mw_invocation_fill_from(call, mw_future_get_value(reply), err);
    mw_future_cancel(reply);
    mw_future_destroy(reply);
    return status == MW_OK ? MW_OK
                           : MW_FAIL(err, status, "batch %lld: %s", (long long)batch, err->message);
}
