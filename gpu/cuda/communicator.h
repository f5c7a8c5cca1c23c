/* NCCL communicators, and the thread that watches them. They are non-blocking, because only those
 * can be aborted. The watcher aborts one whose collective cannot finish, so that whatever else
 * waits for the GPU meanwhile, such as an allocation or the loading of a kernel, comes to an end.
 */
#ifndef MW_GPU_CUDA_COMMUNICATOR_H
#define MW_GPU_CUDA_COMMUNICATOR_H

#include "gpu/collective/group.h"
#include "gpu/cuda/device.h"

#include <nccl.h>
#include <pthread.h>

/* A group's `attached`, from its first use. Its failure leaves the group's links in step, so this
 * rank goes on voting, and the others hear why it cannot take part. */
typedef struct mw_communicator {
    pthread_mutex_t lock; /* of all the rest; the watcher only tries it */
    const mw_group *group;
    ncclComm_t comm;      /* NULL once it is aborted */
    cudaEvent_t finished; /* recorded behind the latest collective */
    int64_t launched;     /* when that was */
    bool in_flight;
    bool lost;        /* something in flight was aborted, and the engine has not heard */
    mw_error failure; /* its code is MW_OK until then */
    struct mw_communicator *next;
} mw_communicator;

/* Zeroed, it has no communicators and no thread. */
typedef struct mw_watcher {
    mw_communicator *_Atomic communicators;
    pthread_t thread;
    bool started;
    atomic_bool ending;
} mw_watcher;

/* Gives the group a communicator that is not connected yet. */
MW_CHECK mw_status mw_watcher_add(mw_watcher *watcher, mw_group *group, mw_error *err);
void mw_watcher_clear(mw_watcher *watcher);

/* Turns an error into MW_COLLECTIVE_FAILED. A member's death is the better explanation. */
MW_CHECK mw_status mw_nccl_check(const mw_group *group, ncclResult_t result, const char *call,
                                 mw_error *err);

/* These need the lock. */

/* Waits, watching the other members, until the call that gave `result` has put its work on the
 * stream. */
MW_CHECK mw_status mw_communicator_complete(const mw_communicator *link, ncclResult_t result,
                                            const char *call, mw_error *err);
void mw_communicator_abort(mw_communicator *link, const mw_error *cause);

#endif
