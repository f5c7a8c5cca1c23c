#include "gpu/collective/group.h"

#include "api/clock.h"
#include "api/status.h"
#include "gpu/collective/shared.h"

#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long a rank that has been found stuck is waited for: it may have resumed a moment ago. */
#define RESUMING_TIME MW_SECOND

/* What a member adds to its patience for each binary digit of its index. So one inquires, and the
 * rest hear its finding. */
#define DEFERENCE (MW_ANSWER_TIME * 3 / 2)

enum {
    CHECK_EVERY_MS = 20,
    /* Yielding, unlike spinning, costs little when the awaited member needs this very core. */
    YIELDS_BEFORE_SLEEP = 40,
};

static uint64_t mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ hash >> 29;
}

/* Never 0. */
static uint64_t key_of(const mw_party *party, uint32_t stream) {
    const mw_region *ranks = &party->ranks;
    uint64_t hash =
        mix(mix(mix(1, stream), ranks->offset), party->has_outsider ? 1 + party->outsider : 0);
    for (uint32_t dim = 0; dim < ranks->dims; dim++)
        hash = mix(hash, (uint64_t)ranks->sizes[dim] << 32 | (uint32_t)ranks->strides[dim]);
    return hash | UINT64_C(1) << 63;
}

static uint32_t host_of(const mw_group *group, uint32_t rank) {
    return group->member->links->host_of(group->member->links->context, rank);
}

static mw_status find_hosts(mw_group *group, mw_error *err) {
    uint32_t *starts = group->host_starts = calloc(group->size + 1, sizeof *starts);
    if (!starts)
        return MW_FAIL_MEMORY(err);
    uint32_t previous = 0;
    for (uint32_t index = 0; index < group->size; index++) {
        uint32_t rank = mw_party_rank(&group->party, index);
        uint32_t host = host_of(group, rank);
        if (index == 0 || host != previous)
            starts[group->hosts++] = index;
        if (rank == group->member->rank) {
            group->index = index;
            group->host = group->hosts - 1;
        }
        previous = host;
    }
    starts[group->hosts] = group->size;
    group->local = group->index - starts[group->host];
    group->lanes = group->locals = starts[group->host + 1] - starts[group->host];
    for (uint32_t host = 0; host < group->hosts; host++)
        if (starts[host + 1] - starts[host] < group->lanes)
            group->lanes = starts[host + 1] - starts[host];
    if (group->hosts > 1 && !(group->scratch = malloc(MW_PIECE_SIZE)))
        return MW_FAIL_MEMORY(err);
    return MW_OK;
}

static mw_status set_up(mw_group *group, mw_error *err) {
    void *desks;
    MW_TRY(find_hosts(group, err));
    MW_TRY(mw_shared_map(group->member->links, group->key ^ group->host,
                         group->locals * sizeof(mw_desk), &desks, err));
    group->desks = desks;
    return MW_OK;
}

mw_status mw_groups_get(mw_groups *groups, const mw_party *party, mw_group **group, mw_error *err) {
    uint64_t key = key_of(party, groups->stream);
    mw_group *found = groups->list;
    while (found && found->key != key)
        found = found->next;
    if (!found) {
        if (!(found = malloc(sizeof *found)))
            return MW_FAIL_MEMORY(err);
        *found = (mw_group){.member = groups->member,
                            .party = *party,
                            .key = key,
                            .size = mw_party_size(party),
                            .next = groups->list};
        groups->list = found;
        if (set_up(found, &found->broken) != MW_OK)
            mw_group_quit(found, &found->broken);
    }
    *group = found;
    if (found->broken.code != MW_OK)
        return MW_FAIL(err, found->broken.code, "%s", found->broken.message);
    return MW_OK;
}

void mw_groups_clear(mw_groups *groups) {
    while (groups->list) {
        mw_group *group = groups->list;
        groups->list = group->next;
        if (group->desks)
            munmap(group->desks, group->locals * sizeof(mw_desk));
        free(group->host_starts);
        free(group->scratch);
        free(group);
    }
}

uint32_t mw_group_rank(const mw_group *group, uint32_t host, uint32_t local) {
    return mw_party_rank(&group->party, group->host_starts[host] + local);
}

mw_desk *mw_group_get_desk(const mw_group *group, uint32_t local) {
    return &group->desks[local];
}

static mw_status check_rank(const mw_group *group, uint32_t rank, mw_error *err) {
    const mw_links *links = group->member->links;
    return rank == group->member->rank ? MW_OK : links->check_peer(links->context, rank, err);
}

/* The awaited member may be alive and have given up on another, so all are checked. */
mw_status mw_group_check(const mw_group *group, mw_error *err) {
    mw_liaison *liaison = group->member->liaison;
    for (uint32_t index = 0; index < group->size; index++)
        MW_TRY(check_rank(group, mw_party_rank(&group->party, index), err));
    return liaison ? mw_liaison_check_group(liaison, group->key, err) : MW_OK;
}

void mw_group_quit(const mw_group *group, const mw_error *cause) {
    if (group->member->liaison && mw_group_check(group, NULL) == MW_OK)
        mw_liaison_quit(group->member->liaison, group->key, &group->party, cause);
}

static int64_t now(const mw_group *group) {
    return group->member->clock->now(group->member->clock->context);
}

/* The wait gets one more turn after an inquiry, during which the awaited rank may have come. */
static mw_status inquire(const mw_group *group, uint32_t awaited, mw_wait *wait, mw_error *err) {
    mw_liaison *liaison = group->member->liaison;
    if (!liaison) {
        mw_inquest_hold(group->member, group->key, awaited, NULL, &wait->finding);
    } else if (wait->inquired) {
        mw_liaison_announce(liaison, &wait->finding);
    } else {
        wait->inquired = mw_liaison_inquire(liaison, group->key, awaited, &wait->finding);
        return MW_OK;
    }
    return MW_FAIL(err, wait->finding.error.code, "%s", wait->finding.error.message);
}

mw_status mw_group_check_wait(const mw_group *group, uint32_t awaited, mw_wait *wait,
                              mw_error *err) {
    mw_liaison *liaison = group->member->liaison;
    int64_t waited = now(group) - wait->start;
    MW_TRY(mw_group_check(group, err));
    if (liaison && waited >= RESUMING_TIME)
        MW_TRY(mw_liaison_check_stuck(liaison, &group->party, err));
    for (uint32_t digits = group->index; liaison && digits; digits >>= 1)
        waited -= DEFERENCE;
    return waited < group->member->patience ? MW_OK : inquire(group, awaited, wait, err);
}

static mw_status check_wait(const mw_group *group, uint32_t awaited, mw_wait *wait, mw_error *err) {
    for (size_t view = 0; group->views && view < 2; view++)
        for (uint32_t index = 0; index < mw_region_count(&group->views[view]); index++)
            MW_TRY(check_rank(group, mw_region_rank(&group->views[view], index), err));
    return mw_group_check_wait(group, awaited, wait, err);
}

void mw_group_step(mw_group *group) {
    mw_desk *desk = mw_group_get_desk(group, group->local);
    atomic_store(&desk->steps, ++group->steps);
    if (atomic_load(&desk->sleepers))
        syscall(SYS_futex, &desk->steps, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
}

/* The counts wrap. */
static bool has_taken(uint32_t taken, uint32_t steps) {
    return taken - steps <= INT32_MAX;
}

static bool sleep_until(mw_desk *desk, uint32_t steps) {
    struct timespec timeout = mw_timespec(CHECK_EVERY_MS * (MW_SECOND / 1000));
    atomic_fetch_add(&desk->sleepers, 1);
    uint32_t taken = atomic_load(&desk->steps);
    if (!has_taken(taken, steps))
        syscall(SYS_futex, &desk->steps, FUTEX_WAIT, taken, &timeout, NULL, 0);
    atomic_fetch_sub(&desk->sleepers, 1);
    return has_taken(atomic_load(&desk->steps), steps);
}

mw_status mw_group_wait(const mw_group *group, uint32_t local, uint32_t steps, mw_error *err) {
    mw_desk *desk = mw_group_get_desk(group, local);
    for (int yields = 0; yields < YIELDS_BEFORE_SLEEP; yields++) {
        if (has_taken(atomic_load(&desk->steps), steps))
            return MW_OK;
        sched_yield();
    }
    mw_wait wait = {.start = now(group)};
    while (!sleep_until(desk, steps))
        MW_TRY(check_wait(group, mw_group_rank(group, group->host, local), &wait, err));
    return MW_OK;
}

mw_status mw_group_meet(mw_group *group, mw_error *err) {
    mw_group_step(group);
    for (uint32_t local = 0; local < group->locals; local++)
        MW_TRY(mw_group_wait(group, local, group->steps, err));
    return MW_OK;
}

mw_status mw_group_post(const mw_group *group, uint32_t host, uint32_t local, mw_bytes data,
                        mw_error *err) {
    const mw_links *links = group->member->links;
    return links->post(links->context, mw_group_rank(group, host, local), group->key, data, err);
}

mw_status mw_group_receive(const mw_group *group, uint32_t host, uint32_t local, mw_bytes *data,
                           mw_error *err) {
    const mw_links *links = group->member->links;
    uint32_t rank = mw_group_rank(group, host, local);
    mw_wait wait = {.start = now(group)};
    for (;;) {
        mw_status status =
            links->receive(links->context, rank, group->key, CHECK_EVERY_MS, data, err);
        if (status != MW_TIMEOUT)
            return status;
        MW_TRY(check_wait(group, rank, &wait, err));
    }
}
