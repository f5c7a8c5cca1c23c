/* Reduce-scatter, all-gather, all-to-all and broadcast. In each, a byte crosses to a host at most
 * once, and what is to be reduced is reduced over its own host first. */
#include "gpu/collective/algorithms.h"

#include <string.h>

enum {
    BROADCAST_WINDOW = 8 /* pieces */
};

/* One round moves `size` bytes, from `start` on, of each of some rows of `length` bytes. */
typedef struct turn {
    mw_group *group;
    const mw_collective *collective;
    size_t length, start, size;
    size_t pitch; /* between the rows' places on a desk */
} turn;

typedef mw_status round_function(const turn *r, mw_error *err);

static const uint8_t *input_row(const turn *r, uint32_t row) {
    return (const uint8_t *)r->collective->input + row * r->length + r->start;
}

static uint8_t *output_row(const turn *r, uint32_t row) {
    return (uint8_t *)r->collective->output + row * r->length + r->start;
}

static uint8_t *place(const turn *r, uint32_t local, uint32_t slot) {
    return mw_group_get_desk(r->group, local)->offered + slot * r->pitch;
}

/* Each round ends with a meeting, after which the desks are free again. */
static mw_status run(turn r, uint32_t slots, round_function *function, mw_error *err) {
    r.pitch = MW_PIECE_SIZE / slots / MW_CACHE_LINE * MW_CACHE_LINE;
    if (!r.pitch)
        return MW_FAIL(err, MW_TOO_LARGE, "this collective may have %zu members",
                       MW_PIECE_SIZE / MW_CACHE_LINE);
    for (; r.start < r.length; r.start += r.pitch) {
        r.size = mw_least(r.pitch, r.length - r.start);
        MW_TRY(function(&r, err));
        MW_TRY(mw_group_meet(r.group, err));
    }
    return MW_OK;
}

static void reduce_on_host(const turn *r, uint32_t row, uint8_t *total) {
    const mw_group *group = r->group;
    const uint8_t *so_far = NULL;
    for (uint32_t local = 0; local < group->locals; local++) {
        const uint8_t *next = local == group->local ? input_row(r, row) : place(r, local, row);
        if (so_far)
            mw_collective_combine(r->collective, total, so_far, next, r->size);
        so_far = so_far ? total : next;
    }
    if (group->locals == 1)
        memcpy(total, input_row(r, row), r->size);
}

static mw_status scatter_round(const turn *r, mw_error *err) {
    mw_group *group = r->group;
    uint8_t *term = mw_group_get_desk(group, group->local)->reduced;
    for (uint32_t row = 0; group->locals > 1 && row < group->size; row++)
        if (row != group->index)
            memcpy(place(r, group->local, row), input_row(r, row), r->size);
    MW_TRY(mw_group_meet(group, err));
    for (uint32_t i = 1; i < group->hosts; i++) {
        uint32_t host = (group->host + i) % group->hosts;
        for (uint32_t local = group->local; local < mw_group_count_on(group, host);
             local += group->locals) {
            reduce_on_host(r, group->host_starts[host] + local, term);
            MW_TRY(mw_group_send(group, host, local, term, r->size, err));
        }
    }
    uint8_t *total = output_row(r, 0);
    reduce_on_host(r, group->index, total);
    MW_TRY(mw_group_fold(group, r->collective, total, r->size, err));
    mw_combine_finish(r->collective->layout->dtype, r->collective->reduction, group->size, total,
                      r->size);
    return MW_OK;
}

static turn by_rows(mw_group *group, const mw_collective *collective) {
    return (turn){group, collective, .length = mw_layout_bytes(collective->layout) / group->size};
}

mw_status mw_host_reduce_scatter(mw_group *group, const mw_collective *collective, mw_error *err) {
    return run(by_rows(group, collective), group->size, scatter_round, err);
}

static mw_status swap_round(const turn *r, mw_error *err) {
    mw_group *group = r->group;
    for (uint32_t i = 1; i <= group->hosts; i++) {
        uint32_t host = (group->host + i) % group->hosts;
        for (uint32_t local = 0; local < mw_group_count_on(group, host); local++) {
            uint32_t row = group->host_starts[host] + local;
            if (host != group->host)
                MW_TRY(mw_group_send(group, host, local, input_row(r, row), r->size, err));
            else
                memcpy(local == group->local ? output_row(r, row) : place(r, group->local, row),
                       input_row(r, row), r->size);
        }
    }
    MW_TRY(mw_group_meet(group, err));
    for (uint32_t i = 0; i < group->hosts; i++) {
        uint32_t host = (group->host + i) % group->hosts;
        for (uint32_t local = 0; local < mw_group_count_on(group, host); local++) {
            uint8_t *out = output_row(r, group->host_starts[host] + local);
            if (host != group->host)
                MW_TRY(mw_group_take(group, host, local, out, r->size, err));
            else if (local != group->local)
                memcpy(out, place(r, local, group->index), r->size);
        }
    }
    return MW_OK;
}

mw_status mw_host_all_to_all(mw_group *group, const mw_collective *collective, mw_error *err) {
    return run(by_rows(group, collective), group->size, swap_round, err);
}

/* A member's row goes to the desk of its lane on every host. Each host takes as many slots there as
 * it has members in a lane. */
static uint32_t slots_of(const mw_group *group, uint32_t host) {
    return (mw_group_count_on(group, host) + group->lanes - 1) / group->lanes;
}

static mw_status fill_lane(const turn *r, mw_error *err) {
    const mw_group *group = r->group;
    for (uint32_t host = 0, first = 0; host < group->hosts; first += slots_of(group, host++)) {
        if (host == group->host)
            memcpy(place(r, group->local % group->lanes, first + group->local / group->lanes),
                   input_row(r, 0), r->size);
        else if (group->local < group->lanes)
            for (uint32_t local = group->local; local < mw_group_count_on(group, host);
                 local += group->lanes)
                MW_TRY(mw_group_take(group, host, local,
                                     place(r, group->local, first + local / group->lanes), r->size,
                                     err));
    }
    return MW_OK;
}

static mw_status gather_round(const turn *r, mw_error *err) {
    mw_group *group = r->group;
    for (uint32_t i = 1; i < group->hosts; i++)
        MW_TRY(mw_group_send(group, (group->host + i) % group->hosts, group->local % group->lanes,
                             input_row(r, 0), r->size, err));
    MW_TRY(fill_lane(r, err));
    MW_TRY(mw_group_meet(group, err));
    for (uint32_t host = 0, first = 0; host < group->hosts; first += slots_of(group, host++))
        for (uint32_t local = 0; local < mw_group_count_on(group, host); local++)
            memcpy(output_row(r, group->host_starts[host] + local),
                   place(r, local % group->lanes, first + local / group->lanes), r->size);
    return MW_OK;
}

mw_status mw_host_all_gather(mw_group *group, const mw_collective *collective, mw_error *err) {
    uint32_t slots = slots_of(group, 0);
    for (uint32_t host = 1; host < group->hosts; host++)
        slots += slots_of(group, host);
    return run((turn){group, collective, .length = mw_layout_bytes(collective->layout)}, slots,
               gather_round, err);
}

/* A broadcast runs down a chain of the hosts, from the root's on, with one carrier on each. */
typedef struct chain {
    uint32_t root_host, root_local;
} chain;

static chain find_chain(const mw_group *group, uint32_t root) {
    for (uint32_t host = 0; host < group->hosts; host++)
        for (uint32_t local = 0; local < mw_group_count_on(group, host); local++)
            if (mw_group_rank(group, host, local) == root)
                return (chain){host, local};
    return (chain){0, 0};
}

static uint32_t carrier_on(chain links, uint32_t host) {
    return host == links.root_host ? links.root_local : 0;
}

/* A carrier says when it has taken a piece, so that the one before cannot run far ahead. */
static mw_status carry(const turn *r, chain links, mw_error *err) {
    const mw_group *group = r->group;
    uint32_t before = (group->host + group->hosts - 1) % group->hosts;
    uint32_t after = (group->host + 1) % group->hosts;
    uint8_t *piece = place(r, group->local, 0);
    uint8_t receipt = 0;
    if (group->host == links.root_host) {
        memcpy(piece, input_row(r, 0), r->size);
    } else {
        MW_TRY(mw_group_take(group, before, carrier_on(links, before), piece, r->size, err));
        MW_TRY(mw_group_send(group, before, carrier_on(links, before), &receipt, 1, err));
    }
    if (after == links.root_host)
        return MW_OK;
    MW_TRY(mw_group_send(group, after, 0, piece, r->size, err));
    size_t unanswered = mw_least(r->start / r->pitch, BROADCAST_WINDOW) + 1;
    for (size_t allowed = r->start + r->size < r->length ? BROADCAST_WINDOW : 0;
         unanswered > allowed; unanswered--)
        MW_TRY(mw_group_take(group, after, 0, &receipt, 1, err));
    return MW_OK;
}

static mw_status broadcast_round(const turn *r, mw_error *err) {
    mw_group *group = r->group;
    chain links = find_chain(group, r->collective->root);
    uint32_t carrier = carrier_on(links, group->host);
    if (group->local == carrier)
        MW_TRY(carry(r, links, err));
    MW_TRY(mw_group_meet(group, err));
    if (r->collective->output)
        memcpy(output_row(r, 0), place(r, carrier, 0), r->size);
    return MW_OK;
}

mw_status mw_host_broadcast(mw_group *group, const mw_collective *collective, mw_error *err) {
    return run((turn){group, collective, .length = mw_layout_bytes(collective->layout)}, 1,
               broadcast_round, err);
}
