/* The thread that looks out for an engine's peers while the engine is busy, stuck or idle. It
 * serves the liaison, and cuts the bridges once the mesh has lost a member. */
#ifndef MW_SERVER_MODULES_ENGINE_SENTRY_H
#define MW_SERVER_MODULES_ENGINE_SENTRY_H

#include "gpu/collective/liaison.h"
#include "server/modules/engine/bridges.h"

#include <semaphore.h>

/* A zeroed one has not started. */
typedef struct mw_sentry {
    mw_actor *actor;
    mw_liaison *liaison;
    mw_bridge_ends *ends;
    bool started;
    pthread_t thread;
    sem_t dismissal;
} mw_sentry;

/* Its first three fields are set. */
MW_CHECK mw_status mw_sentry_start(mw_sentry *sentry, mw_error *err);
void mw_sentry_stop(mw_sentry *sentry);

#endif
