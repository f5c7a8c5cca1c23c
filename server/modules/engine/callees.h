/* The code that an engine can reach on its proc: loaded functions, actors, and the built-in
 * functions of feeds. */
#ifndef MW_SERVER_MODULES_ENGINE_CALLEES_H
#define MW_SERVER_MODULES_ENGINE_CALLEES_H

#include "gpu/engine.h"

typedef struct mw_neighbourhood {
    mw_actor *actor;
    double patience;          /* in seconds */
    struct mw_client *client; /* the actor's, once a feed has been asked for */
} mw_neighbourhood;

mw_callees mw_neighbourhood_serve(mw_neighbourhood *self);

/* feed.c. Their calls' context is the neighbourhood. */
mw_function_body mw_feed_open, mw_feed_next;

#endif
