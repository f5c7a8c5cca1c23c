#include "gpu/collective/group.h"

#include "api/clock.h"
#include "api/status.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    CHECK_EVERY_MS = 20,
    /* Yielding, unlike spinning, costs little when the awaited member needs this very core. */
    YIELDS_BEFORE_SLEEP = 40,
};

static void find_members(mw_group *group) {
    const mw_shape *shape = group->member->shape;
    uint32_t stride = mw_shape_count(shape);
    mw_region *ranks = &group->ranks;
    ranks->offset = group->member->rank;
    for (size_t dim = 0; dim < mw_shape_dims(shape); dim++) {
        uint32_t size = mw_shape_size(shape, dim);
        uint32_t coordinate = mw_shape_coordinate(shape, group->member->rank, dim);
        stride /= size;
        if (!(group->dims >> dim & 1))
            continue;
        ranks->offset -= coordinate * stride;
        ranks->sizes[ranks->dims] = size;
        ranks->strides[ranks->dims++] = (int32_t)stride;
        group->index = group->index * size + coordinate;
    }
    group->size = mw_region_count(ranks);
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
        uint32_t host = host_of(group, mw_region_rank(&group->ranks, index));
        if (index == 0 || host != previous)
            starts[group->hosts++] = index;
        if (index == group->index)
            group->host = group->hosts - 1;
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

/* The file has a row of desks for each set of dimensions. It is sparse: only what is written takes
 * memory. */
static mw_status map_desks(mw_group *group, mw_error *err) {
    uint32_t first = group->member->rank;
    uint32_t end = first + 1;
    uint32_t host = host_of(group, first);
    while (first > 0 && host_of(group, first - 1) == host)
        first--;
    while (end < mw_shape_count(group->member->shape) && host_of(group, end) == host)
        end++;
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    size_t size = (end - first) * sizeof(mw_desk);
    size_t offset = group->dims * ((size + page - 1) / page * page);
    int fd = group->member->links->shared_fd;
    /* Unlike ftruncate, this cannot undo another member's greater growth. */
    if (fallocate(fd, 0, (off_t)(offset + size - 1), 1) != 0)
        return MW_FAIL_ERRNO(err, "cannot grow the collectives' shared memory");
    void *desks = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off_t)offset);
    if (desks == MAP_FAILED)
        return MW_FAIL_ERRNO(err, "cannot map the collectives' shared memory");
    group->desks = desks;
    group->desk_count = end - first;
    group->first_desk_rank = first;
    return MW_OK;
}

mw_status mw_groups_get(mw_group **groups, const mw_member *member, uint32_t dims, mw_group **group,
                        mw_error *err) {
    mw_group *found = *groups;
    while (found && found->dims != dims)
        found = found->next;
    if (!found) {
        if (!(found = malloc(sizeof *found)))
            return MW_FAIL_MEMORY(err);
        *found = (mw_group){.member = member, .dims = dims, .next = *groups};
        *groups = found;
        find_members(found);
        if (find_hosts(found, &found->broken) == MW_OK)
            (void)map_desks(found, &found->broken);
    }
    *group = found;
    if (found->broken.code != MW_OK)
        return MW_FAIL(err, found->broken.code, "%s", found->broken.message);
    return MW_OK;
}

void mw_groups_destroy(mw_group *groups) {
    while (groups) {
        mw_group *group = groups;
        groups = group->next;
        if (group->desks)
            munmap(group->desks, group->desk_count * sizeof(mw_desk));
        free(group->host_starts);
        free(group->scratch);
        free(group);
    }
}

uint32_t mw_group_rank(const mw_group *group, uint32_t host, uint32_t local) {
    return mw_region_rank(&group->ranks, group->host_starts[host] + local);
}

mw_desk *mw_group_get_desk(const mw_group *group, uint32_t local) {
    return &group->desks[mw_group_rank(group, group->host, local) - group->first_desk_rank];
}

mw_status mw_group_check(const mw_group *group, mw_error *err) {
    const mw_links *links = group->member->links;
    for (uint32_t index = 0; index < group->size; index++)
        if (index != group->index)
            MW_TRY(links->check_peer(links->context, mw_region_rank(&group->ranks, index), err));
    return MW_OK;
}

static int64_t now(const mw_group *group) {
    return group->member->clock->now(group->member->clock->context);
}

/* The awaited member may be alive and have given up on another, so all are checked. */
static mw_status check_wait(const mw_group *group, uint32_t awaited, int64_t start, mw_error *err) {
    MW_TRY(mw_group_check(group, err));
    if (now(group) - start < group->member->patience)
        return MW_OK;
    char point[MW_SHAPE_TEXT_MAX];
    return MW_FAIL(err, MW_COLLECTIVE_FAILED,
                   "waited %g s for rank %u (%s): was every member sent this collective?",
                   (double)group->member->patience / MW_SECOND, awaited,
                   mw_shape_format_point(group->member->shape, awaited, point));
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
    int64_t start = now(group);
    while (!sleep_until(desk, steps))
        MW_TRY(check_wait(group, mw_group_rank(group, group->host, local), start, err));
    return MW_OK;
}

mw_status mw_group_post(const mw_group *group, uint32_t host, mw_bytes data, mw_error *err) {
    const mw_links *links = group->member->links;
    return links->post(links->context, mw_group_rank(group, host, group->local), group->dims, data,
                       err);
}

mw_status mw_group_receive(const mw_group *group, uint32_t host, mw_bytes *data, mw_error *err) {
    const mw_links *links = group->member->links;
    uint32_t rank = mw_group_rank(group, host, group->local);
    int64_t start = now(group);
    for (;;) {
        mw_status status =
            links->receive(links->context, rank, group->dims, CHECK_EVERY_MS, data, err);
        if (status != MW_TIMEOUT)
            return status;
        MW_TRY(check_wait(group, rank, start, err));
    }
}
