#include "api/convert.h"
#include "client/sdk/session.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    QUEUED_MAX = 8192
};

typedef struct delivery {
    mw_job job;
    mw_event_sink sink;
    atomic_size_t *queued;
    mw_event event;
    char mesh_name[MW_NAME_MAX + 1], host[MW_NAME_MAX + 1];
} delivery;

void mw_event_from_pb(const Pb__Event *given, mw_event *event) {
    *event = (mw_event){.kind = (mw_event_kind)given->kind,
                        .number = given->number,
                        .time = given->time,
                        .mesh_id = given->mesh,
                        .mesh_name = given->mesh_name,
                        .rank = given->rank,
                        .count = given->count,
                        .restarting = given->restarting,
                        .incarnation = given->incarnation,
                        .host = given->error ? given->error->host : ""};
    if (given->error)
        mw_error_from_pb(given->error, &event->error);
}

static void run_delivery(mw_job *job) {
    delivery *self = (delivery *)job;
    self->sink.handler(&self->event, self->sink.context);
    --*self->queued;
    free(self);
}

static void deliver(mw_client *client, const mw_event_sink *sink, const Pb__Event *event) {
    delivery *self = sink->handler && event ? malloc(sizeof *self) : NULL;
    if (!self)
        return;
    *self = (delivery){.job.run = run_delivery, .sink = *sink, .queued = &client->events.queued};
    mw_event_from_pb(event, &self->event);
    snprintf(self->mesh_name, sizeof self->mesh_name, "%s", self->event.mesh_name);
    snprintf(self->host, sizeof self->host, "%s", self->event.host);
    self->event.mesh_name = self->mesh_name;
    self->event.host = self->host;
    ++*self->queued;
    if (!mw_jobs_post(&client->jobs, &self->job))
        free(self);
}

/* There is at most one for each incarnation of a member, so none need be dropped. */
void mw_events_take_failure(mw_client *client, const Pb__EventsResponse *response) {
    if (response->event)
        client->events.last_failure = response->event->number;
    deliver(client, &client->events.failures, response->event);
}

void mw_client_on_failure(mw_client *client, mw_event_handler *handler, void *context) {
    if (!client)
        return;
    mw_session_lock(client);
    client->events.failures = (mw_event_sink){handler, context};
    mw_session_unlock(client);
}

static mw_status read_event(mw_future *future, const Pb__Response *response, mw_bytes data,
                            mw_error *err) {
    (void)data;
    (void)err;
    if (response->kind_case == PB__RESPONSE__KIND_EVENTS &&
        future->client->events.queued < QUEUED_MAX)
        deliver(future->client, future->progress, response->events->event);
    return MW_OK;
}

mw_future *mw_events(mw_client *client, bool follow, mw_event_handler *handler, void *context) {
    if (!client || !handler)
        return mw_future_create_failed(
            client, &(mw_error){MW_INVALID_ARGUMENT, "the client or the handler is NULL"});
    mw_event_sink sink = {handler, context};
    Pb__EventsRequest request = PB__EVENTS_REQUEST__INIT;
    request.follow = follow;
    return mw_session_stream(mw_future_create_with(client, read_event, &sink, sizeof sink),
                             PB__REQUEST__KIND_EVENTS, &request);
}
