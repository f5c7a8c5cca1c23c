/* The ranks that run collectives together: those that differ only in some mesh dimensions.
 *
 * Members on one host meet in shared memory. Each has a desk there, which only it writes, and
 * counts its steps on it. All take the same steps, so "member 2 has caught up with me" is all the
 * signalling there is. A group that loses a member or its patience is out of step, and stays
 * broken; it shares no memory and no tags with other groups, which go on. */
#ifndef MW_GPU_COLLECTIVE_GROUP_H
#define MW_GPU_COLLECTIVE_GROUP_H

#include "api/region.h"
#include "gpu/collective/ballot.h"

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

/* Members are numbered by index, in rank order, so those of a host are consecutive. */
typedef struct mw_group {
    const mw_member *member;
    uint32_t dims;
    mw_region ranks;
    uint32_t size;
    uint32_t index;

    uint32_t hosts;
    uint32_t host;
    uint32_t *host_starts; /* each host's first index, and then `size` */
    uint32_t locals;       /* the members on this host */
    uint32_t local;        /* this one's place among them */
    uint32_t lanes;        /* the fewest members that any host has */

    mw_desk *desks; /* one for each rank of the mesh on this host */
    uint32_t desk_count;
    uint32_t first_desk_rank;
    uint32_t steps;

    uint64_t number; /* of collectives so far */
    mw_error broken; /* its code is MW_OK until then */
    void *scratch;   /* MW_PIECE_SIZE bytes, if there is more than one host */
    void *attached;  /* for the group's user */
    struct mw_group *next;
} mw_group;

/* Lends the group over `dims` from the list `groups`, to which it is added on first use. Fails if
 * it is broken. */
MW_CHECK mw_status mw_groups_get(mw_group **groups, const mw_member *member, uint32_t dims,
                                 mw_group **group, mw_error *err);
void mw_groups_destroy(mw_group *groups);

/* The rank of the member with that place on that host, and the desk of one on this host. */
uint32_t mw_group_rank(const mw_group *group, uint32_t host, uint32_t local);
mw_desk *mw_group_get_desk(const mw_group *group, uint32_t local);

/* Fails if any member is known to have failed. */
MW_CHECK mw_status mw_group_check(const mw_group *group, mw_error *err);

/* Takes a step, which shows the others on this host what was written before it. */
void mw_group_step(mw_group *group);

/* Waits until a member on this host has taken `steps` steps. */
MW_CHECK mw_status mw_group_wait(const mw_group *group, uint32_t local, uint32_t steps,
                                 mw_error *err);

/* Posts to and from the member that has this one's place on another host. */
MW_CHECK mw_status mw_group_post(const mw_group *group, uint32_t host, mw_bytes data,
                                 mw_error *err);
MW_CHECK mw_status mw_group_receive(const mw_group *group, uint32_t host, mw_bytes *data,
                                    mw_error *err);

#endif
