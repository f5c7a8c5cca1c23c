/* How much of a daemon its peers may hold. docs/protocol.md lists the defaults. */
#ifndef MW_SERVER_DAEMON_BOUNDS_H
#define MW_SERVER_DAEMON_BOUNDS_H

#include <milkweed/status.h>

typedef struct mw_bounds {
    unsigned connections, connections_per_address;
    unsigned streams, streams_per_tenant, streams_per_user;
    unsigned handshake_seconds, idle_seconds;
} mw_bounds;

/* The process's own. Change them only before there are threads. */
extern mw_bounds mw_daemon_bounds;

/* Takes NAME=N. */
MW_CHECK mw_status mw_bounds_set(mw_bounds *bounds, const char *setting, mw_error *err);

#endif
