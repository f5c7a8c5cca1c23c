#include "gpu/collective/agree.h"

#include <string.h>

/* Every host merges the same ballots in the same order, so all reach the same verdict. */
static mw_status swap_with_hosts(const mw_group *group, mw_ballot *verdict, mw_error *err) {
    mw_bytes bytes = mw_ballot_bytes(verdict);
    const mw_ballot *own = memcpy(group->scratch, verdict, bytes.size);
    for (uint32_t i = 1; i < group->hosts; i++)
        MW_TRY(mw_group_post(group, (group->host + i) % group->hosts, 0, bytes, err));
    for (uint32_t host = 0; host < group->hosts; host++) {
        const mw_ballot *ballot = own;
        if (host != group->host) {
            MW_TRY(mw_group_receive(group, host, 0, &bytes, err));
            if (!(ballot = mw_ballot_from_bytes(bytes)))
                return MW_FAIL(err, MW_PROTOCOL_ERROR, "rank %u sent a malformed ballot",
                               mw_group_rank(group, host, 0));
        }
        if (host == 0)
            memcpy(verdict, ballot, mw_ballot_bytes(ballot).size);
        else
            mw_ballot_merge(verdict, ballot, group->member->shape);
    }
    return MW_OK;
}

static mw_status lead(mw_group *group, const mw_collective *collective, bool carry, mw_error *err) {
    mw_ballot *verdict = &mw_group_get_desk(group, 0)->ballot;
    /* Until a member has voted, it may still be reading the last verdict. */
    for (uint32_t local = 1; local < group->locals; local++)
        MW_TRY(mw_group_wait(group, local, group->steps + 1, err));
    mw_ballot_init(verdict, collective, group->number, group->member->rank, carry);
    for (uint32_t local = 1; local < group->locals; local++)
        mw_ballot_merge(verdict, &mw_group_get_desk(group, local)->ballot, group->member->shape);
    if (group->hosts > 1)
        MW_TRY(swap_with_hosts(group, verdict, err));
    mw_group_step(group);
    return MW_OK;
}

static mw_status follow(mw_group *group, const mw_collective *collective, bool carry,
                        mw_error *err) {
    mw_ballot_init(&mw_group_get_desk(group, group->local)->ballot, collective, group->number,
                   group->member->rank, carry);
    mw_group_step(group);
    return mw_group_wait(group, 0, group->steps, err);
}

mw_outcome mw_group_agree(mw_group *group, const mw_collective *collective, bool carry,
                          mw_error *err) {
    mw_liaison *liaison = group->member->liaison;
    group->number++;
    group->views = collective->views;
    mw_logbook_entry *entry =
        liaison ? mw_liaison_enter(liaison, group->key, group->number, collective) : NULL;
    mw_status status = (group->local == 0 ? lead : follow)(group, collective, carry, err);
    group->views = NULL;
    if (entry)
        mw_liaison_leave(liaison, entry);
    if (status != MW_OK)
        return mw_group_break(group, err);
    return mw_ballot_read(&mw_group_get_desk(group, 0)->ballot, collective->output, err);
}

mw_outcome mw_group_break(mw_group *group, const mw_error *err) {
    group->broken = *err;
    mw_group_quit(group, err);
    return MW_OUTCOME_FAILED;
}
