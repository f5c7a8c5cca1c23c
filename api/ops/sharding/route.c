#include "api/ops/sharding/route.h"

#include "api/ops/rows/rows.h"

const char *mw_leg_collective(mw_leg leg, const mw_shape *mesh) {
    if (leg.from == MW_REPLICATE || mesh->region.sizes[leg.along] == 1)
        return NULL;
    if (mw_is_partial(leg.from))
        return mw_is_shard(leg.to) ? "reduce_scatter" : "all_reduce";
    return mw_is_shard(leg.to) ? "all_to_all" : "all_gather";
}

/* A bit for each of the mesh's dimensions that has that placement. */
static uint32_t find_all(mw_placements placements, mw_placement_code code) {
    uint32_t found = 0;
    for (uint32_t along = 0; along < MW_DIMS_MAX; along++)
        found |= (uint32_t)(placements.along[along] == code) << along;
    return found;
}

/* Whether the earlier dimensions have cut for `code` as they will in the end. */
static bool has_foundation(mw_placements now, mw_placements goal, uint32_t along,
                           mw_placement_code code) {
    return !mw_is_shard(code) ||
           !((find_all(now, code) ^ find_all(goal, code)) & ((1U << along) - 1));
}

static bool is_cut_further(mw_placements now, uint32_t along, mw_placement_code code) {
    return mw_is_shard(code) && find_all(now, code) >> (along + 1);
}

static bool owes_a_reduction(mw_placements now, mw_placements goal) {
    for (uint32_t along = 0; along < MW_DIMS_MAX; along++)
        if (mw_is_partial(now.along[along]) && now.along[along] != goal.along[along])
            return true;
    return false;
}

/* What makes the pieces smaller goes first, and a detour through Replicate last. 0 if there is no
 * leg to go along that dimension now. */
static int rate(mw_placements now, mw_placements goal, mw_leg *leg) {
    uint32_t along = leg->along;
    bool founded = has_foundation(now, goal, along, leg->to);
    if ((leg->from == leg->to && founded) || is_cut_further(now, along, leg->from))
        return 0;
    bool direct = mw_is_partial(leg->to) ? leg->from == MW_REPLICATE && !owes_a_reduction(now, goal)
                                         : founded && !is_cut_further(now, along, leg->to);
    if (direct && mw_is_shard(leg->to))
        return leg->from == MW_REPLICATE ? 7 : mw_is_partial(leg->from) ? 6 : 5;
    if (direct)
        return mw_is_partial(leg->from) ? 4 : 3;
    leg->to = MW_REPLICATE;
    return leg->from == MW_REPLICATE ? 0 : mw_is_shard(leg->from) ? 2 : 1;
}

bool mw_route_next(mw_placements now, mw_placements goal, const mw_shape *mesh, mw_leg *leg) {
    int best = 0;
    for (uint32_t along = 0; now.all != goal.all && along < mesh->region.dims; along++) {
        mw_leg candidate = {along, now.along[along], goal.along[along]};
        int rating = rate(now, goal, &candidate);
        if (rating > best) {
            best = rating;
            *leg = candidate;
        }
    }
    return best > 0;
}

mw_symbol *mw_emit_padded(mw_builder *b, mw_symbol *x, uint32_t dim, int64_t size,
                          mw_symbol *filler) {
    mw_layout rest = x->layout;
    rest.sizes[dim] = size - SIZE(x, dim);
    if (rest.sizes[dim] <= 0)
        return x;
    return EMIT("cat", IN(x, EMIT("expand", IN(mw_emit_to(b, filler, DTYPE(x))), SIZES(&rest))),
                INTS(dim));
}

static int64_t count_between(const mw_layout *layout, uint32_t first, uint32_t end) {
    int64_t count = 1;
    for (uint32_t dim = first; dim < end; dim++)
        count *= layout->sizes[dim];
    return count;
}

static mw_symbol *reshape(mw_builder *b, mw_symbol *x, int64_t first, int64_t second,
                          int64_t third) {
    return EMIT("reshape", IN(x), INTS(first, second, third));
}

/* Cuts `dim` into a chunk for each member, as [members, what is before dim, the rest]. */
static mw_symbol *deal(mw_builder *b, mw_symbol *x, uint32_t dim, int64_t members) {
    int64_t chunk = mw_chunk_size(SIZE(x, dim), members);
    int64_t before = count_between(&x->layout, 0, dim);
    int64_t rest = chunk * count_between(&x->layout, dim + 1, DIMS(x));
    x = mw_emit_padded(b, x, dim, chunk * members, INTEGER(0));
    return EMIT("permute", IN(reshape(b, x, before, members, rest)), INTS(1, 0, 2));
}

/* Puts the members' rows, which each have the sizes of `chunk`, end to end along `dim`. */
static mw_symbol *join(mw_builder *b, mw_symbol *rows, mw_layout chunk, uint32_t dim,
                       int64_t members) {
    rows = reshape(b, rows, members, count_between(&chunk, 0, dim),
                   count_between(&chunk, dim, chunk.dims));
    chunk.sizes[dim] *= members;
    return mw_emit_reshape(b, EMIT("permute", IN(rows), INTS(1, 0, 2)), &chunk);
}

static mw_symbol *trim(mw_builder *b, mw_symbol *x, const mw_layout *wanted) {
    for (uint32_t dim = 0; dim < wanted->dims; dim++)
        if (SIZE(x, dim) != wanted->sizes[dim])
            x = EMIT("slice", IN(x), INTS(dim, 0, wanted->sizes[dim], 1));
    return x;
}

/* All but the first member have the reduction's identity. Adding -0 changes no number. The first
 * runs the same operations, since the order in which gradients are reduced follows from the tape.
 */
static mw_symbol *make_partial(mw_builder *b, mw_symbol *x, mw_reduction reduction, bool first) {
    if (reduction != MW_SUM && reduction != MW_PROD)
        return x;
    mw_symbol *zero = mw_dtype_in(DTYPE(x), MW_FLOATING) ? REAL(-0.0) : BOOLEAN(false);
    return OP("where", mw_emit_to(b, BOOLEAN(first), MW_BOOL8), x,
              reduction == MW_SUM ? zero : BOOLEAN(true));
}

/* Collectives take pieces of one size, so uneven ones are padded on the way. */
static mw_symbol *go(mw_builder *b, mw_leg leg, uint32_t index, mw_symbol *x,
                     const mw_piece *before, const mw_piece *after) {
    const char *over = b->mesh->labels[leg.along];
    int64_t members = mw_shape_size(b->mesh, leg.along);
    uint32_t from = mw_sharded_dim(leg.from);
    uint32_t to = mw_sharded_dim(leg.to);
    mw_layout chunk = before->layout;
    if (mw_is_partial(leg.to))
        return make_partial(b, x, mw_pending_reduction(leg.to),
                            !mw_shape_coordinate(b->mesh, index, leg.along));
    if (leg.from == MW_REPLICATE) {
        int64_t start = after->starts[to] - before->starts[to];
        return EMIT("slice", IN(x), INTS(to, start, start + after->layout.sizes[to], 1));
    }
    if (mw_is_partial(leg.from) && leg.to == MW_REPLICATE)
        return EMIT("all_reduce", IN(x), INTS(mw_pending_reduction(leg.from)), .over = over);
    if (mw_is_shard(leg.to))
        chunk.sizes[to] = mw_chunk_size(chunk.sizes[to], members);
    if (mw_is_partial(leg.from)) {
        x = EMIT("reduce_scatter", IN(deal(b, x, to, members)),
                 INTS(mw_pending_reduction(leg.from)), .over = over);
        return trim(b, mw_emit_reshape(b, x, &chunk), &after->layout);
    }
    chunk.sizes[from] = mw_chunk_size(after->layout.sizes[from], members);
    x = mw_emit_padded(b, x, from, chunk.sizes[from], INTEGER(0));
    if (mw_is_shard(leg.to))
        x = EMIT("all_to_all", IN(deal(b, x, to, members)), .over = over);
    else
        x = EMIT("all_gather", IN(EMIT("reshape", IN(x), INTS(mw_layout_count(&chunk)))),
                 .over = over);
    return trim(b, join(b, x, chunk, from, members), &after->layout);
}

mw_symbol *mw_emit_route(mw_builder *b, uint32_t index, mw_symbol *piece, const mw_layout *whole,
                         mw_placements from, mw_placements to) {
    for (mw_leg leg; b->status == MW_OK && mw_route_next(from, to, b->mesh, &leg);) {
        mw_piece before = mw_piece_of(whole, from, b->mesh, index);
        from.along[leg.along] = leg.to;
        mw_piece after = mw_piece_of(whole, from, b->mesh, index);
        if (mw_shape_size(b->mesh, leg.along) > 1)
            piece = go(b, leg, index, piece, &before, &after);
    }
    return piece;
}
