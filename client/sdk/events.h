/* Events from the service, on their way to a handler. */
#ifndef MW_CLIENT_SDK_EVENTS_H
#define MW_CLIENT_SDK_EVENTS_H

#include <milkweed/events.h>
#include <milkweed/v1/mesh.pb-c.h>
#include <stdatomic.h>

typedef struct mw_event_sink {
    mw_event_handler *handler;
    void *context;
} mw_event_sink;

typedef struct mw_client_events {
    mw_event_sink failures;
    atomic_size_t queued;  /* how many wait for any handler */
    uint64_t last_failure; /* its number */
} mw_client_events;

/* `event` borrows from `given`. */
void mw_event_from_pb(const Pb__Event *given, mw_event *event);

/* Under the lock: a failure in one of the client's own meshes. */
void mw_events_take_failure(mw_client *client, const Pb__EventsResponse *response);

#endif
