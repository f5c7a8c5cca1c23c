/* An engine's bridges to other meshes of engines. Each is a channel from one member of a source to
 * a member of the destination, so it takes the agents' own links and has back-pressure. */
#ifndef MW_SERVER_MODULES_ENGINE_BRIDGES_H
#define MW_SERVER_MODULES_ENGINE_BRIDGES_H

#include "gpu/engine.h"

#include <milkweed/actor.h>
#include <pthread.h>

typedef struct mw_bridge_side {
    pthread_mutex_t lock; /* held while one of its ends is in use */
    struct mw_bridge_end *list;
    mw_error cut; /* why ends are missing, or else MW_OK */
} mw_bridge_side;

/* It starts as zeros, but for its patience. It is the engine's thread's, except to be cut. */
typedef struct mw_bridge_ends {
    double patience; /* in seconds */
    mw_bridge_side outward, inward;
    mw_value *lent;
} mw_bridge_ends;

/* Comes before any of the rest. */
mw_bridges mw_bridge_ends_serve(mw_bridge_ends *ends);

/* The endpoints that make a bridge's two ends. */
MW_CHECK mw_status mw_bridge_ends_accept(mw_bridge_ends *ends, mw_message *message, mw_error *err);
MW_CHECK mw_status mw_bridge_ends_connect(mw_bridge_ends *ends, mw_message *message, mw_error *err);

/* Destinations that are waiting get `why`. */
void mw_bridge_ends_clear(mw_bridge_ends *ends, const mw_error *why);

/* For a mesh that has lost a member, and so gets no more of its casts, while the far side's go on.
 * Any thread may call it. It passes over a side that is in use, so it must be called again. */
void mw_bridge_ends_cut(mw_bridge_ends *ends, const mw_error *why);

#endif
