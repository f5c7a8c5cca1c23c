#include "server/modules/engine/callees.h"

#include "server/proc/functions.h"
#include "server/proc/meetings.h"

#include <milkweed/actor_client.h>
#include <string.h>

static mw_function_body *find(void *context, const char *name) {
    mw_neighbourhood *self = context;
    if (strcmp(name, "next_batch") == 0)
        return mw_feed_next;
    if (strcmp(name, "open_feed") != 0)
        return mw_functions_find(name);
    /* Only the actor's own thread may make it, and the function may run on a stream's. */
    if (!self->client)
        self->client = mw_actor_get_client(self->actor);
    return mw_feed_open;
}

static mw_status lend(void *context, uint64_t actors, uint64_t ticket, mw_invocation *call,
                      mw_error *err) {
    return mw_meeting_lend(((mw_neighbourhood *)context)->actor, actors, ticket, call, err);
}

static void withhold(void *context, uint64_t actors, uint64_t ticket, const mw_error *poison) {
    (void)context;
    mw_meeting_withhold(actors, ticket, poison);
}

mw_callees mw_neighbourhood_serve(mw_neighbourhood *self) {
    mw_meetings_host(self->actor, self->patience);
    return (mw_callees){self, find, lend, withhold};
}
