/* All-reduce in host memory. A small tensor rides with the ballots. A large one goes piece by
 * piece, and each piece is cut into lanes, one for each of a host's first members. A lane's member
 * reduces it over its host, and then with that lane's members on the other hosts. So a host sends
 * 2 (hosts - 1) / hosts times the tensor's size, which is the least that can be. */
#include "api/status.h"
#include "gpu/collective/agree.h"
#include "gpu/collective/combine.h"

#include <stdlib.h>
#include <string.h>

enum {
    CACHE_LINE = 64
};

typedef struct host_state {
    const mw_member *member;
    mw_group *groups;
} host_state;

/* Bytes of a piece. */
typedef struct span {
    size_t start;
    size_t size;
} span;

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

static span part_of(span whole, uint32_t part, uint32_t parts) {
    size_t lines = (whole.size + CACHE_LINE - 1) / CACHE_LINE;
    size_t start = least(lines * part / parts * CACHE_LINE, whole.size);
    size_t end = least(lines * (part + 1) / parts * CACHE_LINE, whole.size);
    return (span){whole.start + start, end - start};
}

static void combine(const mw_collective *collective, void *out, const void *left, const void *right,
                    size_t size) {
    mw_combine(collective->layout->dtype, collective->reduction, out, left, right, size);
}

static mw_status send(const mw_group *group, uint32_t host, const uint8_t *piece, span part,
                      mw_error *err) {
    for (size_t done = 0; done < part.size; done += MW_LINK_POST_MAX) {
        mw_bytes post = {piece + part.start + done, least(MW_LINK_POST_MAX, part.size - done)};
        MW_TRY(mw_group_post(group, host, post, err));
    }
    return MW_OK;
}

typedef enum arrival {
    REPLACES,
    GOES_BEFORE,
    GOES_AFTER,
} arrival;

/* Receives `size` bytes, and combines them with those of `total` or replaces those. */
static mw_status receive(const mw_group *group, const mw_collective *collective, uint32_t host,
                         arrival how, uint8_t *total, size_t size, mw_error *err) {
    for (size_t done = 0; done < size; done += MW_LINK_POST_MAX) {
        mw_bytes post;
        uint8_t *out = total + done;
        MW_TRY(mw_group_receive(group, host, &post, err));
        if (post.size != least(MW_LINK_POST_MAX, size - done))
            return MW_FAIL(err, MW_PROTOCOL_ERROR, "rank %u sent %zu bytes out of turn",
                           mw_group_rank(group, host, group->local), post.size);
        if (how == REPLACES)
            memcpy(out, post.data, post.size);
        else if (how == GOES_BEFORE)
            combine(collective, out, post.data, out, post.size);
        else
            combine(collective, out, out, post.data, post.size);
    }
    return MW_OK;
}

/* Combines every host's `part` of the piece into this one's, in the hosts' order. */
static mw_status gather(const mw_group *group, const mw_collective *collective, uint8_t *piece,
                        span part, mw_error *err) {
    uint8_t *total = piece + part.start;
    if (group->host == 1) {
        MW_TRY(receive(group, collective, 0, GOES_BEFORE, total, part.size, err));
    } else if (group->host > 1) {
        for (uint32_t host = 0; host < group->host; host++)
            MW_TRY(receive(group, collective, host, host ? GOES_AFTER : REPLACES, group->scratch,
                           part.size, err));
        combine(collective, total, group->scratch, total, part.size);
    }
    for (uint32_t host = group->host + 1; host < group->hosts; host++)
        MW_TRY(receive(group, collective, host, GOES_AFTER, total, part.size, err));
    return MW_OK;
}

static mw_status reduce_over_hosts(const mw_group *group, const mw_collective *collective,
                                   uint8_t *piece, span lane, mw_error *err) {
    uint32_t hosts = group->hosts;
    /* Two hosts that swap whole lanes send no more, and need one round. */
    if (hosts == 2) {
        MW_TRY(send(group, 1 - group->host, piece, lane, err));
        return gather(group, collective, piece, lane, err);
    }
    span own = part_of(lane, group->host, hosts);
    for (uint32_t host = (group->host + 1) % hosts; host != group->host; host = (host + 1) % hosts)
        MW_TRY(send(group, host, piece, part_of(lane, host, hosts), err));
    MW_TRY(gather(group, collective, piece, own, err));
    for (uint32_t host = (group->host + 1) % hosts; host != group->host; host = (host + 1) % hosts)
        MW_TRY(send(group, host, piece, own, err));
    for (uint32_t host = 0; host < hosts; host++) {
        span part = part_of(lane, host, hosts);
        if (host != group->host)
            MW_TRY(receive(group, collective, host, REPLACES, piece + part.start, part.size, err));
    }
    return MW_OK;
}

static mw_status reduce_lane(const mw_group *group, const mw_collective *collective,
                             const uint8_t *input, span lane, mw_error *err) {
    uint8_t *piece = mw_group_get_desk(group, group->local)->reduced;
    uint8_t *total = piece + lane.start;
    const uint8_t *so_far = NULL;
    /* Until a member has offered this piece, it may still be reading the last one's total. */
    for (uint32_t local = 0; local < group->locals; local++)
        MW_TRY(mw_group_wait(group, local, group->steps, err));
    for (uint32_t local = 0; local < group->locals; local++) {
        const uint8_t *offered = mw_group_get_desk(group, local)->offered;
        const uint8_t *next = (local == group->local ? input : offered) + lane.start;
        if (so_far)
            combine(collective, total, so_far, next, lane.size);
        so_far = so_far ? total : next;
    }
    if (group->locals == 1)
        memcpy(total, input + lane.start, lane.size);
    if (group->hosts > 1)
        MW_TRY(reduce_over_hosts(group, collective, piece, lane, err));
    mw_combine_finish(collective->layout->dtype, collective->reduction, group->size, total,
                      lane.size);
    return MW_OK;
}

static mw_status reduce_piece(mw_group *group, const mw_collective *collective, size_t start,
                              size_t size, mw_error *err) {
    const uint8_t *input = (const uint8_t *)collective->input + start;
    uint8_t *output = (uint8_t *)collective->output + start;
    uint8_t *offered = mw_group_get_desk(group, group->local)->offered;
    span piece = {0, size};
    for (uint32_t lane = 0; lane < group->lanes; lane++) {
        span part = part_of(piece, lane, group->lanes);
        if (lane != group->local)
            memcpy(offered + part.start, input + part.start, part.size);
    }
    mw_group_step(group);
    if (group->local < group->lanes)
        MW_TRY(
            reduce_lane(group, collective, input, part_of(piece, group->local, group->lanes), err));
    mw_group_step(group);
    for (uint32_t i = 0; i < group->lanes; i++) {
        uint32_t lane = (group->local + i) % group->lanes;
        span part = part_of(piece, lane, group->lanes);
        MW_TRY(mw_group_wait(group, lane, group->steps, err));
        memcpy(output + part.start, mw_group_get_desk(group, lane)->reduced + part.start,
               part.size);
    }
    return MW_OK;
}

static mw_outcome submit(void *opaque, const mw_collective *collective, mw_error *err) {
    host_state *state = opaque;
    mw_group *group;
    if (mw_groups_get(&state->groups, state->member, collective->dims, &group, err) != MW_OK)
        return MW_OUTCOME_FAILED;
    size_t size = collective->poison ? 0 : mw_layout_bytes(collective->layout);
    bool small = size <= MW_BALLOT_BODY_MAX;
    mw_outcome outcome = mw_group_agree(group, collective, small, err);
    if (outcome != MW_OUTCOME_DONE)
        return outcome;
    if (small)
        mw_combine_finish(collective->layout->dtype, collective->reduction, group->size,
                          collective->output, size);
    for (size_t done = 0; !small && done < size; done += MW_PIECE_SIZE)
        if (reduce_piece(group, collective, done, least(MW_PIECE_SIZE, size - done), err) != MW_OK)
            return mw_group_break(group, err);
    return MW_OUTCOME_DONE;
}

static mw_status create(const mw_member *member, void *device, void **opaque, mw_error *err) {
    (void)device;
    host_state *state = malloc(sizeof *state);
    if (!state)
        return MW_FAIL_MEMORY(err);
    *state = (host_state){.member = member};
    *opaque = state;
    return MW_OK;
}

static void destroy(void *opaque) {
    host_state *state = opaque;
    mw_groups_destroy(state->groups);
    free(state);
}

const mw_collectives mw_host_collectives = {.create = create, .destroy = destroy, .submit = submit};
