/* The collectives for host memory. A small all-reduce rides with the ballots. */
#include "api/status.h"
#include "gpu/collective/agree.h"
#include "gpu/collective/algorithms.h"

#include <stdlib.h>

static mw_outcome submit(void *groups, const mw_collective *collective, mw_error *err) {
    static mw_algorithm *const algorithms[] = {[MW_ALL_REDUCE] = mw_host_all_reduce,
                                               [MW_REDUCE_SCATTER] = mw_host_reduce_scatter,
                                               [MW_ALL_GATHER] = mw_host_all_gather,
                                               [MW_ALL_TO_ALL] = mw_host_all_to_all,
                                               [MW_BROADCAST] = mw_host_broadcast};
    mw_group *group;
    if (mw_groups_get(groups, &collective->party, &group, err) != MW_OK)
        return MW_OUTCOME_FAILED;
    size_t size = collective->poison ? 0 : mw_layout_bytes(collective->layout);
    bool rides = collective->kind == MW_ALL_REDUCE && size <= MW_BALLOT_BODY_MAX;
    mw_outcome outcome = mw_group_agree(group, collective, rides, err);
    if (outcome != MW_OUTCOME_DONE)
        return outcome;
    if (rides)
        mw_combine_finish(collective->layout->dtype, collective->reduction, group->size,
                          collective->output, size);
    else if (algorithms[collective->kind](group, collective, err) != MW_OK)
        return mw_group_break(group, err);
    return MW_OUTCOME_DONE;
}

static mw_status create(const mw_member *member, uint32_t stream, void *device, void **state,
                        mw_error *err) {
    (void)device;
    mw_groups *groups = *state = malloc(sizeof *groups);
    if (!groups)
        return MW_FAIL_MEMORY(err);
    *groups = (mw_groups){member, stream, NULL};
    return MW_OK;
}

static void destroy(void *groups) {
    mw_groups_clear(groups);
    free(groups);
}

const mw_collectives mw_host_collectives = {.create = create, .destroy = destroy, .submit = submit};
