/* What the ranks of a party keep between their collectives on one stream.
 *
 * Members on one host meet in shared memory. Each has a desk there, and counts its steps on it. All
 * take the same steps, so "member 2 has caught up with me" is all the signalling there is. A group
 * that loses a member or its patience is out of step, and stays broken; it shares no memory and no
 * tags with other groups, which go on. */
#ifndef MW_GPU_COLLECTIVE_GROUP_H
#define MW_GPU_COLLECTIVE_GROUP_H

#include "api/region.h"
#include "gpu/collective/ballot.h"
#include "gpu/collective/liaison.h"

#include <stdatomic.h>

/* A large tensor is reduced in pieces of this size. */
#define MW_PIECE_SIZE ((size_t)1 << 20)

typedef struct mw_desk {
    _Alignas(64) atomic_uint steps;
    atomic_uint sleepers; /* the one field that others write */
    _Alignas(64) mw_ballot ballot;
    _Alignas(4096) uint8_t offered[MW_PIECE_SIZE];
    uint8_t reduced[MW_PIECE_SIZE];
} mw_desk;

/* Members are numbered as in their party. Consecutive ones on one host count as a host. */
typedef struct mw_group {
    const mw_member *member;
    mw_party party;
    uint64_t key; /* a hash of the party and the stream, which tags its posts and finds its desks */
    uint32_t size;
    uint32_t index;

    uint32_t hosts;
    uint32_t host;
    uint32_t *host_starts; /* each host's first index, and then `size` */
    uint32_t locals;       /* the members on this host */
    uint32_t local;        /* this one's place among them */
    uint32_t lanes;        /* the fewest members that any host has */

    mw_desk *desks; /* one for each of those */
    uint32_t steps;

    uint64_t number;        /* of collectives so far */
    const mw_region *views; /* the collective's, while its members are joining */
    mw_error broken;        /* its code is MW_OK until then */
    void *scratch;          /* MW_PIECE_SIZE bytes, if there is more than one host */
    void *attached;         /* for the group's user */
    struct mw_group *next;
} mw_group;

/* A stream's groups. */
typedef struct mw_groups {
    const mw_member *member;
    uint32_t stream;
    mw_group *list;
} mw_groups;

/* Lends the party's group, which is made on first use. Fails if it is broken. */
MW_CHECK mw_status mw_groups_get(mw_groups *groups, const mw_party *party, mw_group **group,
                                 mw_error *err);
void mw_groups_clear(mw_groups *groups);

static inline uint32_t mw_group_count_on(const mw_group *group, uint32_t host) {
    return group->host_starts[host + 1] - group->host_starts[host];
}

/* The rank of the member with that place on that host, and the desk of one on this host. */
uint32_t mw_group_rank(const mw_group *group, uint32_t host, uint32_t local);
mw_desk *mw_group_get_desk(const mw_group *group, uint32_t local);

/* A wait for other members. It starts as zeros, but for its time. */
typedef struct mw_wait {
    int64_t start;
    bool inquired;
    mw_finding finding;
} mw_wait;

/* Any thread may call these three. */

/* Fails if any member is known to have failed, or to have given the group up. */
MW_CHECK mw_status mw_group_check(const mw_group *group, mw_error *err);

/* The same, and if a member is stuck or the wait has lasted too long. It is called again and again,
 * and may take seconds to find out why. `awaited` is as for mw_inquest_hold. */
MW_CHECK mw_status mw_group_check_wait(const mw_group *group, uint32_t awaited, mw_wait *wait,
                                       mw_error *err);

/* Tells the other members that this one will take no further part, unless they know as much. */
void mw_group_quit(const mw_group *group, const mw_error *cause);

/* Takes a step, which shows the others on this host what was written before it. */
void mw_group_step(mw_group *group);

/* Waits until a member on this host has taken `steps` steps. */
MW_CHECK mw_status mw_group_wait(const mw_group *group, uint32_t local, uint32_t steps,
                                 mw_error *err);

/* Takes a step, and waits until the others on this host have. */
MW_CHECK mw_status mw_group_meet(mw_group *group, mw_error *err);

/* Posts to and from the member with that place on that host. */
MW_CHECK mw_status mw_group_post(const mw_group *group, uint32_t host, uint32_t local,
                                 mw_bytes data, mw_error *err);
MW_CHECK mw_status mw_group_receive(const mw_group *group, uint32_t host, uint32_t local,
                                    mw_bytes *data, mw_error *err);

#endif
