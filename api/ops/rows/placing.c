/* Between per-rank and sharded tensors, and from some placements to others. */
#include "api/ops/rows/rows.h"
#include "api/ops/sharding/lowering.h"
#include "api/ops/sharding/route.h"

static mw_status check_kind(const mw_op_args *args, bool sharded, mw_error *err) {
    if (ARG(0)->is_sharded == sharded)
        return MW_OK;
    return MW_FAIL(err, MW_WRONG_PLACEMENT, "self must be a %s tensor",
                   sharded ? "sharded" : "per-rank");
}

/* With no wish, all replicate. */
static mw_status read_wish(const mw_wish *wish, const mw_layout *whole, mw_placements *placements,
                           mw_error *err) {
    return mw_wish_apply(wish ? wish : &(mw_wish){0}, whole, placements, err);
}

/* The result is a view of the input, under another description. */
static mw_status give_view(mw_lowering *self, const mw_op_args *args, const mw_layout *whole,
                           mw_placements placements, mw_error *err) {
    mw_builder *b = self->own;
    MW_TRY(mw_lowering_wrap(self, whole, placements, b ? OP("alias", mw_own_piece(ARG(0))) : NULL,
                            args->results, err));
    args->results[0]->base = ARG(0);
    args->results[0]->was_moved = ARG(0)->was_moved;
    return MW_OK;
}

static mw_status redistribute(mw_lowering *self, const mw_op_args *args, const mw_wish *wish,
                              mw_error *err) {
    mw_placements wanted;
    MW_TRY(check_kind(args, true, err));
    MW_TRY(read_wish(wish, &ARG(0)->layout, &wanted, err));
    if (wanted.all == ARG(0)->placements.all)
        return give_view(self, args, &ARG(0)->layout, wanted, err);
    args->results[0] = ARG(0);
    return mw_lowering_place(self, args->results, wanted, err);
}

/* It is the sum of the first member's shard and the others' zeros. */
static mw_status distribute(mw_lowering *self, const mw_op_args *args, const mw_wish *wish,
                            mw_error *err) {
    mw_builder *b = self->own;
    mw_layout whole = mw_layout_dense(&ARG(0)->layout);
    mw_placements summed = {0};
    mw_placements wanted;
    MW_TRY(check_kind(args, false, err));
    MW_TRY(read_wish(wish, &whole, &wanted, err));
    for (size_t along = 0; along < mw_shape_dims(args->mesh); along++)
        summed.along[along] = MW_PARTIAL(MW_SUM);
    mw_symbol *piece = b ? OP("clone", mw_lowering_move(self, ARG(0), summed)) : NULL;
    MW_TRY(mw_lowering_wrap(self, &whole, summed, piece, args->results, err));
    return mw_lowering_place(self, args->results, wanted, err);
}

static mw_status find_whole(const mw_op_args *args, mw_placements placements, mw_layout *whole,
                            mw_error *err) {
    mw_layout scaled = ARG(0)->layout;
    for (size_t along = 0; along < mw_shape_dims(args->mesh); along++) {
        int64_t *size = &scaled.sizes[mw_is_shard(placements.along[along])
                                          ? mw_sharded_dim(placements.along[along])
                                          : 0];
        if (mw_is_shard(placements.along[along]) &&
            __builtin_mul_overflow(*size, mw_shape_size(args->mesh, along), size))
            return MW_FAIL(err, MW_TOO_LARGE, "a tensor has at most 2^48 elements");
    }
    if (args->int_count && args->int_count != scaled.dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "it takes %u sizes, or none", scaled.dims);
    MW_TRY(mw_layout_init(whole, scaled.dtype, scaled.dims,
                          args->int_count ? args->ints : scaled.sizes, err));
    mw_piece first = mw_piece_of(whole, placements, args->mesh, 0);
    char text[MW_LAYOUT_TEXT_MAX];
    if (!mw_layouts_have_same_sizes(&first.layout, &ARG(0)->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "the first member's shard would be %s",
                       mw_layout_format(&first.layout, text));
    return MW_OK;
}

static mw_status from_local(mw_lowering *self, const mw_op_args *args, const mw_wish *wish,
                            mw_error *err) {
    mw_builder *b = self->own;
    mw_placements placements;
    mw_layout whole;
    MW_TRY(check_kind(args, false, err));
    MW_TRY(read_wish(wish, &ARG(0)->layout, &placements, err));
    MW_TRY(find_whole(args, placements, &whole, err));
    if (mw_layout_is_dense(&ARG(0)->layout) && mw_pieces_are_even(&whole, placements, args->mesh))
        return give_view(self, args, &whole, placements, err);
    mw_piece own = mw_piece_of(&whole, placements, args->mesh, self->index);
    mw_symbol *piece = ARG(0);
    for (uint32_t dim = 0; b && dim < whole.dims; dim++)
        piece = EMIT("slice", IN(piece), INTS(dim, 0, own.layout.sizes[dim], 1));
    return mw_lowering_wrap(self, &whole, placements, b ? OP("clone", piece) : NULL, args->results,
                            err);
}

/* The SDK cannot know the strides of a piece that is not contiguous, so that is copied too. */
static mw_status to_local(mw_lowering *self, const mw_op_args *args, const mw_wish *wish,
                          mw_error *err) {
    mw_builder *b = self->own;
    const mw_symbol *x = ARG(0);
    MW_TRY(check_kind(args, true, err));
    if (wish)
        return MW_FAIL(err, MW_WRONG_PLACEMENT,
                       "its result is a per-rank tensor, with no placements");
    mw_piece first = mw_piece_of(&x->layout, x->placements, args->mesh, 0);
    if (mw_layout_is_dense(&x->layout) && !x->was_moved &&
        mw_pieces_are_even(&x->layout, x->placements, args->mesh)) {
        MW_TRY(give_view(self, args, &first.layout, (mw_placements){0}, err));
    } else {
        mw_symbol *piece = x->piece;
        for (uint32_t dim = 0; b && dim < DIMS(x); dim++)
            piece = mw_emit_padded(b, piece, dim, first.layout.sizes[dim], INTEGER(0));
        MW_TRY(mw_lowering_wrap(self, &first.layout, (mw_placements){0},
                                b ? OP("clone", piece) : NULL, args->results, err));
    }
    args->results[0]->is_sharded = false;
    return MW_OK;
}

/* clang-format off */
#define PLACING(function) MW_CLASS_MESH, MW_OP_PLACING, .inputs = {"self"}, .placing = (function)

const mw_op mw_placing_ops[] = {
    {"redistribute", "A sharded tensor with the instruction's placements", PLACING(redistribute)},
    {"distribute", "The first member's shard, as a sharded tensor with those placements",
     PLACING(distribute)},
    {"from_local", "The shards, as the pieces of a tensor with those placements and any global sizes",
     PLACING(from_local), .list = "sizes"},
    {"to_local", "A sharded tensor's pieces, padded with zeros to the first's sizes", PLACING(to_local)},
    {0},
};
/* clang-format on */
