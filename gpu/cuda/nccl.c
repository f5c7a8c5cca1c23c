/* Collectives on GPUs. Ranks that disagree would corrupt each other's data silently, so they agree
 * over the CPU's links before NCCL sees anything. Communicators are non-blocking, because only
 * those can be aborted, and nothing here waits without watching the other members. */
#include "api/clock.h"
#include "api/status.h"
#include "gpu/collective/agree.h"
#include "gpu/cuda/device.h"

#include <nccl.h>
#include <stdlib.h>
#include <string.h>

#define FINALIZE_TIME (2 * MW_SECOND)

typedef struct nccl_state {
    const mw_member *member;
    const mw_cuda_device *device;
    mw_group *groups;
    bool waiting; /* whether the engine is waiting for the device */
    int64_t wait_start;
} nccl_state;

/* A group's `attached`, from its first use. Its failure leaves the group's links in step, so this
 * rank goes on voting, and the others hear why it cannot take part. */
typedef struct communicator {
    ncclComm_t comm;      /* NULL once it is aborted */
    cudaEvent_t finished; /* recorded behind the latest collective */
    bool in_flight;
    mw_error failure; /* its code is MW_OK until then */
} communicator;

static const ncclRedOp_t reductions[] = {[MW_SUM] = ncclSum,
                                         [MW_AVG] = ncclAvg,
                                         [MW_PROD] = ncclProd,
                                         [MW_MIN] = ncclMin,
                                         [MW_MAX] = ncclMax};

static const ncclDataType_t dtypes[] = {
    [MW_FLOAT32] = ncclFloat32,   [MW_FLOAT64] = ncclFloat64, [MW_FLOAT16] = ncclFloat16,
    [MW_BFLOAT16] = ncclBfloat16, [MW_INT32] = ncclInt32,     [MW_INT64] = ncclInt64,
    [MW_UINT8] = ncclUint8,       [MW_BOOL8] = ncclUint8};

/* A sum of bools must stay 0 or 1. */
static ncclRedOp_t reduction_of(const mw_collective *collective) {
    bool any = collective->layout->dtype == MW_BOOL8 && collective->reduction == MW_SUM;
    return any ? ncclMax : reductions[collective->reduction];
}

static int64_t now(const mw_group *group) {
    return group->member->clock->now(group->member->clock->context);
}

/* A member's death is the better explanation, where there is one. */
static mw_status check(const mw_group *group, ncclResult_t result, const char *call,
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

static mw_status check_wait(const mw_group *group, int64_t waited, int64_t limit, mw_error *err) {
    MW_TRY(mw_group_check(group, err));
    if (waited < limit)
        return MW_OK;
    return MW_FAIL(err, MW_COLLECTIVE_FAILED, "NCCL has not finished in %g s",
                   (double)limit / MW_SECOND);
}

/* Until a call has left this state, its work may not be on the stream yet. */
static mw_status complete(const mw_group *group, ncclResult_t result, const char *call,
                          int64_t limit, mw_error *err) {
    const communicator *link = group->attached;
    MW_TRY(check(group, result, call, err));
    for (int64_t start = now(group); (result = state_of(link->comm)) == ncclInProgress;) {
        MW_TRY(check_wait(group, now(group) - start, limit, err));
        mw_clock_back_off(group->member->clock, start);
    }
    return check(group, result, call, err);
}

/* An abort ends the kernels too, after which the event proves nothing. */
static void notice_finish(communicator *link) {
    if (link->in_flight && link->comm && cudaEventQuery(link->finished) == cudaSuccess)
        link->in_flight = false;
}

static void note_failure(communicator *link, const mw_error *cause) {
    if (link->failure.code == MW_OK)
        link->failure = *cause;
}

static void abort_link(communicator *link) {
    notice_finish(link);
    if (link->comm)
        ncclCommAbort(link->comm);
    link->comm = NULL;
}

static mw_status attach(mw_group *group, mw_error *err) {
    communicator *link = group->attached = calloc(1, sizeof *link);
    if (!link)
        return MW_FAIL_MEMORY(err);
    MW_CUDA_TRY(cudaEventCreateWithFlags, &link->finished, cudaEventDisableTiming);
    return MW_OK;
}

/* The first member makes the id. The others add zeros to it, in an all-reduce on the CPU. */
static mw_status share_id(mw_group *group, ncclUniqueId *id, mw_error *err) {
    int64_t words[sizeof *id / sizeof(int64_t)] = {0};
    mw_layout layout = {.dtype = MW_INT64, .dims = 1, .sizes = {sizeof words / sizeof *words}};
    mw_collective sum = {.reduction = MW_SUM, .layout = &layout, .input = words, .output = id};
    mw_error failure;
    if (attach(group, &failure) != MW_OK) {
        sum.poison = &failure;
    } else if (group->index == 0) {
        if (check(group, ncclGetUniqueId(id), "ncclGetUniqueId", &failure) == MW_OK)
            memcpy(words, id, sizeof words);
        else
            sum.poison = &failure;
    }
    return mw_group_agree(group, &sum, true, err) == MW_OUTCOME_DONE ? MW_OK : err->code;
}

static mw_status connect_group(mw_group *group, mw_error *err) {
    ncclUniqueId id;
    ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
    config.blocking = 0;
    MW_TRY(share_id(group, &id, err));
    communicator *link = group->attached;
    ncclResult_t result =
        ncclCommInitRankConfig(&link->comm, (int)group->size, id, (int)group->index, &config);
    return complete(group, result, "ncclCommInitRankConfig", group->member->patience, err);
}

static mw_status launch(const nccl_state *state, mw_group *group, const mw_collective *collective,
                        mw_error *err) {
    if (!group->attached)
        MW_TRY(connect_group(group, err));
    communicator *link = group->attached;
    const mw_layout *layout = collective->layout;
    ncclResult_t result = ncclAllReduce(
        collective->input, collective->output, (size_t)mw_layout_count(layout),
        dtypes[layout->dtype], reduction_of(collective), link->comm, state->device->stream);
    MW_TRY(complete(group, result, "ncclAllReduce", group->member->patience, err));
    MW_CUDA_TRY(cudaEventRecord, link->finished, state->device->stream);
    link->in_flight = true;
    return MW_OK;
}

static mw_outcome vote(mw_group *group, const mw_collective *collective, mw_error *err) {
    const communicator *link = group->attached;
    if (collective->poison || !link || link->failure.code == MW_OK)
        return mw_group_agree(group, collective, false, err);
    char point[MW_SHAPE_TEXT_MAX];
    mw_error poison;
    mw_error_set(&poison, link->failure.code, "rank %u (%s) has lost its NCCL communicator: %s",
                 group->member->rank,
                 mw_shape_format_point(group->member->shape, group->member->rank, point),
                 link->failure.message);
    return mw_group_agree(group, &(mw_collective){.dims = collective->dims, .poison = &poison},
                          false, err);
}

static mw_outcome submit(void *opaque, const mw_collective *collective, mw_error *err) {
    nccl_state *state = opaque;
    mw_group *group;
    if (mw_groups_get(&state->groups, state->member, collective->dims, &group, err) != MW_OK)
        return MW_OUTCOME_FAILED;
    mw_outcome outcome = vote(group, collective, err);
    if (outcome != MW_OUTCOME_DONE || mw_layout_count(collective->layout) == 0)
        return outcome;
    if (launch(state, group, collective, err) == MW_OK)
        return MW_OUTCOME_IN_FLIGHT;
    if (group->attached) {
        note_failure(group->attached, err);
        abort_link(group->attached);
    }
    return MW_OUTCOME_FAILED;
}

static mw_status check_flight(const nccl_state *state, const mw_group *group, mw_error *err) {
    const communicator *link = group->attached;
    if (!link->comm)
        return MW_FAIL(err, link->failure.code, "%s", link->failure.message);
    MW_TRY(check(group, state_of(link->comm), "ncclAllReduce", err));
    return check_wait(group, now(group) - state->wait_start, group->member->patience, err);
}

/* The engine polls only while it waits, and waits until the device is idle. */
static mw_status poll(void *opaque, bool idle, mw_error *err) {
    nccl_state *state = opaque;
    mw_status status = MW_OK;
    if (!state->waiting)
        state->wait_start = state->member->clock->now(state->member->clock->context);
    state->waiting = !idle;
    for (mw_group *group = state->groups; group; group = group->next) {
        communicator *link = group->attached;
        if (link)
            notice_finish(link);
        if (!link || !link->in_flight || check_flight(state, group, err) == MW_OK)
            continue;
        note_failure(link, err);
        link->in_flight = false;
        status = err->code;
    }
    return status;
}

static void abort_broken(void *opaque, const mw_error *fault) {
    for (mw_group *group = ((nccl_state *)opaque)->groups; group; group = group->next) {
        communicator *link = group->attached;
        if (!link)
            continue;
        note_failure(link, fault ? fault : &group->broken);
        if (link->failure.code != MW_OK)
            abort_link(link);
    }
}

static mw_status create(const mw_member *member, void *device, void **opaque, mw_error *err) {
    nccl_state *state = malloc(sizeof *state);
    if (!state)
        return MW_FAIL_MEMORY(err);
    *state = (nccl_state){.member = member, .device = device};
    *opaque = state;
    return MW_OK;
}

/* Finalising lets what this rank has sent reach the others, who may not be done yet. */
static void destroy(void *opaque) {
    nccl_state *state = opaque;
    for (mw_group *group = state->groups; group; group = group->next) {
        communicator *link = group->attached;
        if (!link)
            continue;
        if (link->comm && link->failure.code == MW_OK && group->broken.code == MW_OK &&
            complete(group, ncclCommFinalize(link->comm), "ncclCommFinalize", FINALIZE_TIME,
                     NULL) == MW_OK)
            ncclCommDestroy(link->comm);
        else
            abort_link(link);
        if (link->finished)
            cudaEventDestroy(link->finished);
        free(link);
    }
    mw_groups_destroy(state->groups);
    free(state);
}

const mw_collectives mw_nccl_collectives = {create, destroy, submit, poll, abort_broken};
