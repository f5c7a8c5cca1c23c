/* An engine's bridges to other meshes of engines. Each is a channel from one member of a source to
 * a member of the destination, so it takes the agents' own links and has back-pressure. */
#ifndef MW_SERVER_MODULES_ENGINE_BRIDGES_H
#define MW_SERVER_MODULES_ENGINE_BRIDGES_H

#include "gpu/engine.h"

#include <milkweed/actor.h>

/* A zeroed one, with its patience, has none. */
typedef struct mw_bridge_ends {
    double patience; /* in seconds */
    struct mw_bridge_end *list;
    mw_value *lent;
} mw_bridge_ends;

mw_bridges mw_bridge_ends_serve(mw_bridge_ends *ends);

/* The endpoints that make a bridge's two ends. */
MW_CHECK mw_status mw_bridge_ends_accept(mw_bridge_ends *ends, mw_message *message, mw_error *err);
MW_CHECK mw_status mw_bridge_ends_connect(mw_bridge_ends *ends, mw_message *message, mw_error *err);

/* Destinations that are waiting get `why`. */
void mw_bridge_ends_clear(mw_bridge_ends *ends, const mw_error *why);

#endif
