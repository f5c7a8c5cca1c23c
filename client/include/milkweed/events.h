/* Hearing of failures, and of the rest of what happens to a tenant's meshes. */
#ifndef MILKWEED_EVENTS_H
#define MILKWEED_EVENTS_H

#include <milkweed/client.h>
#include <milkweed/event.h>

#ifdef __cplusplus
extern "C" {
#endif

/* It runs on the thread of the client's continuations, under their rules. */
typedef void mw_event_handler(const mw_event *event, void *context);

/* From now on the handler hears once of each failure in a mesh that the client owns. With NULL, as
 * at first, only calls tell. An actor hears by its class's `supervise` instead. */
MW_API void mw_client_on_failure(mw_client *client, mw_event_handler *handler, void *context);

/* Reads the tenant's last 1,024 events, and with `follow` goes on until mw_future_cancel. The
 * future ends after the handler's last run. A handler that is far behind misses events. */
MW_API MW_CHECK mw_future *mw_events(mw_client *client, bool follow, mw_event_handler *handler,
                                     void *context);

#ifdef __cplusplus
}
#endif
#endif
