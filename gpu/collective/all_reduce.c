/* A large all-reduce goes piece by piece, and each piece is cut into lanes, one for each of a
 * host's first members. A lane's member reduces it over its host, and then with that lane's members
 * on the other hosts. So a host sends 2 (hosts - 1) / hosts times the tensor's size, the least that
 * can be. */
#include "gpu/collective/algorithms.h"

#include <string.h>

/* Bytes of a piece. */
typedef struct span {
    size_t start;
    size_t size;
} span;

static span part_of(span whole, uint32_t part, uint32_t parts) {
    size_t lines = (whole.size + MW_CACHE_LINE - 1) / MW_CACHE_LINE;
    size_t start = mw_least(lines * part / parts * MW_CACHE_LINE, whole.size);
    size_t end = mw_least(lines * (part + 1) / parts * MW_CACHE_LINE, whole.size);
    return (span){whole.start + start, end - start};
}

static mw_status send(const mw_group *group, uint32_t host, const uint8_t *piece, span part,
                      mw_error *err) {
    return mw_group_send(group, host, group->local, piece + part.start, part.size, err);
}

static mw_status reduce_over_hosts(const mw_group *group, const mw_collective *collective,
                                   uint8_t *piece, span lane, mw_error *err) {
    uint32_t hosts = group->hosts;
    /* Two hosts that swap whole lanes send no more, and need one round. */
    if (hosts == 2) {
        MW_TRY(send(group, 1 - group->host, piece, lane, err));
        return mw_group_fold(group, collective, piece + lane.start, lane.size, err);
    }
    span own = part_of(lane, group->host, hosts);
    for (uint32_t host = (group->host + 1) % hosts; host != group->host; host = (host + 1) % hosts)
        MW_TRY(send(group, host, piece, part_of(lane, host, hosts), err));
    MW_TRY(mw_group_fold(group, collective, piece + own.start, own.size, err));
    for (uint32_t host = (group->host + 1) % hosts; host != group->host; host = (host + 1) % hosts)
        MW_TRY(send(group, host, piece, own, err));
    for (uint32_t host = 0; host < hosts; host++) {
        span part = part_of(lane, host, hosts);
        if (host != group->host)
            MW_TRY(mw_group_take(group, host, group->local, piece + part.start, part.size, err));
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
            mw_collective_combine(collective, total, so_far, next, lane.size);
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

mw_status mw_host_all_reduce(mw_group *group, const mw_collective *collective, mw_error *err) {
    size_t size = mw_layout_bytes(collective->layout);
    for (size_t done = 0; done < size; done += MW_PIECE_SIZE)
        MW_TRY(reduce_piece(group, collective, done, mw_least(MW_PIECE_SIZE, size - done), err));
    return MW_OK;
}
