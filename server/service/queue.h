/* Finding hosts for new procs, and the spawns that wait for GPUs. */
#ifndef MW_SERVER_SERVICE_QUEUE_H
#define MW_SERVER_SERVICE_QUEUE_H

#include "server/routing/router.h"
#include "server/service/scheduler.h"
#include "server/service/service.h"

struct mw_mesh_entry;

typedef struct mw_queued {
    mw_waiter waiter;
    mw_arena arena; /* of its request */
    Pb__SpawnRequest *spawn;
    size_t size;
    uint32_t position; /* from 1 */
    mw_error reason;
} mw_queued;

typedef struct mw_queue {
    mw_vector waiters; /* pointers */
    uint64_t arrivals;
    mw_task advance;
} mw_queue;

/* offers.c */
typedef enum mw_outlook {
    MW_IN_TURN,  /* the GPUs that are free, and not kept for another mesh */
    MW_AT_ONCE,  /* those that are free */
    MW_SOME_DAY, /* every one that is in service */
} mw_outlook;

/* Says whether the mesh fits, or why not. If it does in turn, it has its sites. */
MW_CHECK mw_status mw_offers_place(struct mw_mesh_entry *mesh, const Pb__ProcSpec *spec,
                                   mw_outlook outlook, mw_error *err);
/* Keeps the GPUs that it is waiting for, until the queue is next gone through. False if it will
 * never have them, as hosts have become another tenant's. */
bool mw_offers_reserve(const struct mw_mesh_entry *mesh, const Pb__ProcSpec *spec);
/* The host is to run the tenant's code. */
void mw_offers_note_tenant(mw_host *host, const char *tenant);

/* queue.c */
void mw_queue_init(mw_service *service);
/* Starts a mesh of new procs whose spawner is waiting, or queues it, or fails. */
MW_CHECK mw_status mw_queue_submit(struct mw_mesh_entry *mesh, const Pb__SpawnRequest *spawn,
                                   mw_error *err);
/* Something has changed that may let a mesh go. */
void mw_queue_stir(mw_service *service);
/* Does nothing unless it is queued. */
void mw_queue_remove(struct mw_mesh_entry *mesh);

#endif
