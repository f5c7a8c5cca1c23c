/* The rules of what goes by indices. Where the table is cut along them, as a sharded vocabulary is,
 * each member looks up those that it has and gives zeros for the rest, which leaves a sum pending.
 */
#include "api/ops/rows/rows.h"
#include "api/ops/sharding/route.h"

/* embedding has no `dim`. */
static uint32_t indexed_dim(const mw_op_args *args) {
    return args->int_count ? mw_layout_wrap_dim(&ARG(0)->layout, args->ints[0]) : 0;
}

/* Zeros with the sizes of `index`, which are poisoned if one of those is out of range. */
static mw_symbol *check_range(mw_builder *b, mw_symbol *index, int64_t size) {
    mw_symbol *zeros = mw_emit_repeated(b, &(mw_layout){DTYPE(index), 1, .sizes = {size}}, 0);
    mw_symbol *flat = EMIT("reshape", IN(index), INTS(mw_layout_count(&index->layout)));
    return mw_emit_reshape(b, EMIT("gather", IN(zeros, flat), INTS(0)), &index->layout);
}

/* `mask` has the sizes with which the indices broadcast to the result. */
static mw_symbol *look_up(mw_builder *b, const mw_share_of_work *work, const mw_layout *mask) {
    const mw_op_args *args = work->own;
    const mw_layout *table = &work->whole->inputs[0]->layout;
    uint32_t dim = indexed_dim(args);
    if (!(mw_placements_split(work->first, b->mesh) >> dim & 1))
        return EMIT(args->op->name, IN(ARG(0), ARG(1)), SAME_INTS(args));
    mw_piece piece = mw_piece_of(table, work->first, b->mesh, work->index);
    mw_symbol *index = OP("sub", mw_emit_to(b, ARG(1), MW_INT64), INTEGER(piece.starts[dim]));
    mw_symbol *here =
        OP("bitwise_and", OP("ge", index, INTEGER(0)), OP("lt", index, INTEGER(SIZE(ARG(0), dim))));
    index = OP("where", here, index, check_range(b, ARG(1), table->sizes[dim]));
    mw_symbol *found = EMIT(
        args->op->name, IN(mw_emit_padded(b, ARG(0), dim, 1, INTEGER(0)), index), SAME_INTS(args));
    return OP("where", mw_emit_reshape(b, here, mask), found, BOOLEAN(false));
}

static mw_symbol *gather_own(mw_builder *b, const mw_share_of_work *work) {
    return look_up(b, work, &work->own->inputs[1]->layout);
}

static mw_symbol *select_own(mw_builder *b, const mw_share_of_work *work) {
    const mw_op_args *args = work->own;
    mw_layout upright = {.dims = DIMS(ARG(0)), .sizes = {1, 1, 1, 1, 1, 1, 1, 1}};
    upright.sizes[indexed_dim(args)] = SIZE(ARG(1), 0);
    return look_up(b, work, &upright);
}

static mw_symbol *embed_own(mw_builder *b, const mw_share_of_work *work) {
    mw_layout column = work->own->inputs[1]->layout;
    column.sizes[column.dims++] = 1;
    return look_up(b, work, &column);
}

static void offer_cut_table(mw_offer *offer, mw_local_form *form) {
    const mw_op_args *args = offer->args;
    offer->local_form = form;
    mw_offer_linear(offer, FIRST);
    if (DIMS(ARG(0)))
        mw_offer_add(offer,
                     (mw_division){{MW_SHARD(indexed_dim(args))}, .result = MW_PARTIAL(MW_SUM)});
}

void mw_shard_gather(mw_offer *offer) {
    const mw_op_args *args = offer->args;
    for (uint32_t dim = 0; dim < DIMS(ARG(1)); dim++) {
        bool indexed = dim == indexed_dim(args);
        if (indexed || SIZE(ARG(0), dim) == SIZE(ARG(1), dim))
            mw_offer_add(offer,
                         (mw_division){{indexed ? MW_REPLICATE : MW_SHARD(dim), MW_SHARD(dim)},
                                       .result = MW_SHARD(dim)});
    }
    if (DIMS(ARG(1)))
        offer_cut_table(offer, gather_own);
}

void mw_shard_index_select(mw_offer *offer) {
    const mw_op_args *args = offer->args;
    for (uint32_t dim = 0; dim < DIMS(ARG(0)); dim++) {
        if (dim != indexed_dim(args))
            mw_offer_add(offer, (mw_division){{MW_SHARD(dim)}, .result = MW_SHARD(dim)});
        else if (DIMS(ARG(1)))
            mw_offer_add(offer,
                         (mw_division){{MW_REPLICATE, MW_SHARD(0)}, .result = MW_SHARD(dim)});
    }
    offer_cut_table(offer, select_own);
}

void mw_shard_embedding(mw_offer *offer) {
    uint32_t last = offer->result->dims - 1;
    for (uint32_t dim = 0; dim < last; dim++)
        mw_offer_add(offer, (mw_division){{MW_REPLICATE, MW_SHARD(dim)}, .result = MW_SHARD(dim)});
    mw_offer_add(offer, (mw_division){{MW_SHARD(1)}, .result = MW_SHARD(last)});
    offer_cut_table(offer, embed_own);
}

void mw_shard_scatter_add(mw_offer *offer) {
    const mw_op_args *args = offer->args;
    mw_offer_linear(offer, FIRST | THIRD);
    for (uint32_t dim = 0; dim < DIMS(ARG(0)) && dim < DIMS(ARG(1)) && dim < DIMS(ARG(2)); dim++) {
        mw_placement_code cut = MW_SHARD(dim);
        bool indexed = dim == indexed_dim(args);
        mw_placement_code self = indexed ? MW_PARTIAL(MW_SUM) : cut;
        if (SIZE(ARG(1), dim) == SIZE(ARG(2), dim) &&
            (indexed || SIZE(ARG(0), dim) == SIZE(ARG(1), dim)))
            mw_offer_add(offer, (mw_division){{self, cut, cut}, .result = self});
    }
}
