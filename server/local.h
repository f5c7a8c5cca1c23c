/* Joins a service and an agent in one process, with no second TLS hop. Orders are function calls.
 * Reports are batched as on a stream and read at the end of the turn, so that neither side is ever
 * called back from within itself. */
#ifndef MW_SERVER_LOCAL_H
#define MW_SERVER_LOCAL_H

#include "server/agent/agent.h"
#include "server/service/service.h"

typedef struct mw_local mw_local;

MW_CHECK mw_status mw_local_create(mw_local **local, mw_loop *loop, mw_service *service,
                                   mw_agent *agent, const char *name, mw_error *err);

/* The caller detaches the agent in the same turn. */
void mw_local_destroy(mw_local *local);

#endif
