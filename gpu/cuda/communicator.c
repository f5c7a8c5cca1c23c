#include "gpu/cuda/communicator.h"

#include "api/clock.h"
#include "api/status.h"

#include <errno.h>
#include <stdlib.h>

#define FINALIZE_TIME (2 * MW_SECOND)
#define WATCH_EVERY (MW_SECOND / 50)

static int64_t now(const mw_group *group) {
    return group->member->clock->now(group->member->clock->context);
}

mw_status mw_nccl_check(const mw_group *group, ncclResult_t result, const char *call,
                        mw_error *err) {
    if (result == ncclSuccess || result == ncclInProgress)
        return MW_OK;
    MW_TRY(mw_group_check(group, err));
    return MW_FAIL(err, MW_COLLECTIVE_FAILED, "%s: %s: %s", call, ncclGetErrorString(result),
                   ncclGetLastError(NULL));
}

static ncclResult_t state_of(ncclComm_t comm) {
    ncclResult_t state = ncclSuccess;
    ncclResult_t result = ncclCommGetAsyncError(comm, &state);
    return result == ncclSuccess ? state : result;
}

static mw_status check_wait(const mw_group *group, int64_t since, int64_t limit, mw_error *err) {
    MW_TRY(mw_group_check(group, err));
    if (now(group) - since < limit)
        return MW_OK;
    return MW_FAIL(err, MW_COLLECTIVE_FAILED, "NCCL has not finished in %g s",
                   (double)limit / MW_SECOND);
}

static mw_status complete(const mw_communicator *link, ncclResult_t result, const char *call,
                          int64_t limit, mw_error *err) {
    const mw_group *group = link->group;
    MW_TRY(mw_nccl_check(group, result, call, err));
    for (int64_t start = now(group); (result = state_of(link->comm)) == ncclInProgress;) {
        MW_TRY(check_wait(group, start, limit, err));
        mw_clock_back_off(group->member->clock, start);
    }
    return mw_nccl_check(group, result, call, err);
}

mw_status mw_communicator_complete(const mw_communicator *link, ncclResult_t result,
                                   const char *call, mw_error *err) {
    return complete(link, result, call, link->group->member->patience, err);
}

static bool is_in_flight(mw_communicator *link) {
    link->in_flight = link->in_flight && cudaEventQuery(link->finished) != cudaSuccess;
    return link->in_flight;
}

/* An abort ends the kernels too, after which the event proves nothing. */
void mw_communicator_abort(mw_communicator *link, const mw_error *cause) {
    link->lost |= is_in_flight(link);
    link->in_flight = false;
    if (link->failure.code == MW_OK)
        link->failure = *cause;
    if (link->comm)
        ncclCommAbort(link->comm);
    link->comm = NULL;
}

static void look_after(mw_communicator *link) {
    const mw_group *group = link->group;
    mw_error err;
    if (is_in_flight(link) &&
        (mw_nccl_check(group, state_of(link->comm), "a collective", &err) != MW_OK ||
         check_wait(group, link->launched, group->member->patience, &err) != MW_OK))
        mw_communicator_abort(link, &err);
}

static void *watch(void *opaque) {
    mw_watcher *watcher = opaque;
    for (struct timespec pause = mw_timespec(WATCH_EVERY); !atomic_load(&watcher->ending);
         nanosleep(&pause, NULL)) {
        for (mw_communicator *link = atomic_load(&watcher->communicators); link;
             link = link->next) {
            if (pthread_mutex_trylock(&link->lock) != 0)
                continue;
            look_after(link);
            pthread_mutex_unlock(&link->lock);
        }
    }
    return NULL;
}

mw_status mw_watcher_add(mw_watcher *watcher, mw_group *group, mw_error *err) {
    mw_communicator *link = group->attached = malloc(sizeof *link);
    if (!link)
        return MW_FAIL_MEMORY(err);
    *link = (mw_communicator){PTHREAD_MUTEX_INITIALIZER, group,
                              .next = atomic_load(&watcher->communicators)};
    atomic_store(&watcher->communicators, link);
    MW_CUDA_TRY(cudaEventCreateWithFlags, &link->finished, cudaEventDisableTiming);
    if (!watcher->started && (errno = pthread_create(&watcher->thread, NULL, watch, watcher)))
        return MW_FAIL_ERRNO(err, "cannot start the thread that watches NCCL");
    watcher->started = true;
    return MW_OK;
}

/* Finalising lets what this rank has sent reach the others, who may not be done yet. */
static void destroy(mw_communicator *link) {
    if (link->comm && link->group->broken.code == MW_OK &&
        complete(link, ncclCommFinalize(link->comm), "ncclCommFinalize", FINALIZE_TIME, NULL) ==
            MW_OK)
        ncclCommDestroy(link->comm);
    else if (link->comm)
        ncclCommAbort(link->comm);
    if (link->finished)
        cudaEventDestroy(link->finished);
    pthread_mutex_destroy(&link->lock);
    free(link);
}

void mw_watcher_clear(mw_watcher *watcher) {
    atomic_store(&watcher->ending, true);
    if (watcher->started)
        pthread_join(watcher->thread, NULL);
    for (mw_communicator *link = atomic_load(&watcher->communicators), *next; link; link = next) {
        next = link->next;
        destroy(link);
    }
}
