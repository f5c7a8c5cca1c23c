/* The rules of reductions, and of what works along lines. Where the lines are cut, most are written
 * again as reductions, so that only a number for each line has to travel. */
#include "api/ops/rows/rows.h"
#include "api/ops/sharding/lowering.h"
#include "api/ops/sharding/route.h"

static uint32_t reduced_dims(const mw_op_args *args) {
    uint32_t dims = 0;
    return mw_read_reduced_dims(args, &dims, NULL) == MW_OK ? dims & ((1U << DIMS(ARG(0))) - 1) : 0;
}

/* A cut along what is reduced leaves `pending`, unless that is 0. */
static void offer_reduction(mw_offer *offer, mw_reduction pending) {
    const mw_op_args *args = offer->args;
    uint32_t dims = reduced_dims(args);
    for (uint32_t dim = 0, kept = 0; dim < DIMS(ARG(0)); dim++) {
        bool goes = dims >> dim & 1;
        if (!goes || pending)
            mw_offer_add(offer,
                         (mw_division){{MW_SHARD(dim)},
                                       .result = goes ? MW_PARTIAL(pending) : MW_SHARD(kept)});
        kept += !goes || args->ints[0];
    }
}

void mw_shard_sum(mw_offer *offer) {
    offer_reduction(offer, MW_SUM);
    mw_offer_linear(offer, FIRST);
}

/* Pieces may be uneven, so each gives its sum over the whole count. */
static mw_symbol *share_of_mean(mw_builder *b, const mw_share_of_work *work) {
    const mw_op_args *args = work->own;
    uint32_t dims = reduced_dims(args);
    double count = 1;
    if (!(mw_placements_split(work->first, b->mesh) & dims))
        return EMIT("mean", IN(ARG(0)), SAME_INTS(args));
    for (uint32_t dim = 0; dim < DIMS(ARG(0)); dim++)
        count *= dims >> dim & 1 ? (double)SIZE(work->whole->inputs[0], dim) : 1;
    mw_symbol *sum = EMIT("sum", IN(mw_emit_widened(b, ARG(0))), SAME_INTS(args));
    return mw_emit_to(b, OP("div", sum, REAL(count)), DTYPE(ARG(0)));
}

void mw_shard_mean(mw_offer *offer) {
    mw_shard_sum(offer);
    offer->local_form = share_of_mean;
}

/* An empty piece gives a value that cannot win. */
static mw_symbol *own_extreme(mw_builder *b, const mw_share_of_work *work, const char *name,
                              bool greatest) {
    static const int64_t bounds[][2] = {[MW_INT32] = {INT32_MAX, INT32_MIN},
                                        [MW_INT64] = {INT64_MAX, INT64_MIN},
                                        [MW_UINT8] = {UINT8_MAX, 0},
                                        [MW_BOOL8] = {1, 0}};
    const mw_op_args *args = work->own;
    mw_symbol *x = ARG(0);
    mw_symbol *loser = mw_dtype_in(DTYPE(x), MW_FLOATING) ? REAL(greatest ? -INFINITY : INFINITY)
                                                          : INTEGER(bounds[DTYPE(x)][greatest]);
    for (uint32_t dim = 0; dim < DIMS(x); dim++)
        if (reduced_dims(args) >> dim & 1)
            x = mw_emit_padded(b, x, dim, 1, loser);
    return EMIT(name, IN(x), SAME_INTS(args));
}

static mw_symbol *own_greatest(mw_builder *b, const mw_share_of_work *work) {
    return own_extreme(b, work, "amax", true);
}

static mw_symbol *own_least(mw_builder *b, const mw_share_of_work *work) {
    return own_extreme(b, work, "amin", false);
}

void mw_shard_amax(mw_offer *offer) {
    offer_reduction(offer, MW_MAX);
    offer->local_form = own_greatest;
}

void mw_shard_amin(mw_offer *offer) {
    offer_reduction(offer, MW_MIN);
    offer->local_form = own_least;
}

/* A reduction along `dims` that keeps them, and is not left pending. */
static mw_symbol *over_lines(mw_builder *b, const char *name, mw_symbol *x, uint32_t dims) {
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {true};
    size_t count = 1;
    for (uint32_t dim = 0; dim < DIMS(x); dim++)
        if (dims >> dim & 1)
            ints[count++] = dim;
    return mw_emit_reduced(b, EMIT(name, IN(x), .ints = ints, .int_count = count));
}

/* The least global index at which the extreme is. A NaN comes before any number, whether or not the
 * collective passed it on. */
static mw_symbol *locate(mw_builder *b, const mw_op_args *args, const char *extreme) {
    const int64_t later = INT64_C(1) << 60;
    uint32_t dims = reduced_dims(args);
    mw_symbol *x = OP("detach", ARG(0));
    mw_symbol *hit = OP("eq", x, over_lines(b, extreme, x, dims));
    mw_symbol *place = OP("where", hit, INTEGER(later), INTEGER(2 * later));
    if (mw_dtype_in(DTYPE(x), MW_FLOATING))
        place = OP("where", OP("isnan", x), INTEGER(0), place);
    int64_t stride = 1;
    for (uint32_t dim = DIMS(x); dim-- > 0;) {
        mw_layout upright = {.dims = DIMS(x) - dim, .sizes = {SIZE(x, dim), 1, 1, 1, 1, 1, 1, 1}};
        if (!(dims >> dim & 1))
            continue;
        mw_symbol *steps =
            EMIT("arange", IN(INTEGER(0), INTEGER(stride * SIZE(x, dim)), INTEGER(stride)),
                 INTS(MW_INT64));
        place = OP("add", place, mw_emit_reshape(b, steps, &upright));
        stride *= SIZE(x, dim);
    }
    return OP("remainder", mw_emit_reduced(b, EMIT("amin", IN(place), SAME_INTS(args))),
              INTEGER(later));
}

DECOMPOSITION(locate_greatest, locate(b, args, "amax"))
DECOMPOSITION(locate_least, locate(b, args, "amin"))

void mw_shard_argmax(mw_offer *offer) {
    offer_reduction(offer, 0);
    offer->instead = mw_offer_split(offer) & reduced_dims(offer->args) ? locate_greatest : NULL;
}

void mw_shard_argmin(mw_offer *offer) {
    mw_shard_argmax(offer);
    offer->instead = offer->instead ? locate_least : NULL;
}

static uint32_t line_of(const mw_op_args *args) {
    return 1U << mw_layout_wrap_dim(&ARG(0)->layout, args->ints[0]);
}

void mw_shard_along(mw_offer *offer) {
    mw_offer_broadcast(offer, ~line_of(offer->args));
}

void mw_shard_cumsum(mw_offer *offer) {
    mw_shard_along(offer);
    mw_offer_linear(offer, FIRST);
}

static mw_symbol *less_greatest(mw_builder *b, mw_symbol *x, uint32_t line, bool safe) {
    x = mw_emit_reduced(b, mw_emit_widened(b, x));
    mw_symbol *top = over_lines(b, "amax", OP("detach", x), line);
    return OP("sub", x, safe ? OP("where", OP("eq", top, REAL(-INFINITY)), INTEGER(0), top) : top);
}

static mw_symbol *split_softmax(mw_builder *b, const mw_op_args *args, bool safe) {
    mw_symbol *powers = OP("exp", less_greatest(b, ARG(0), line_of(args), safe));
    mw_symbol *total = over_lines(b, "sum", powers, line_of(args));
    if (safe)
        total = OP("where", OP("eq", total, INTEGER(0)), INTEGER(1), total);
    return mw_emit_to(b, OP("div", powers, total), DTYPE(ARG(0)));
}

static mw_symbol *log_total(mw_builder *b, mw_symbol *shifted, uint32_t line) {
    return OP("log", over_lines(b, "sum", OP("exp", shifted), line));
}

static mw_symbol *split_log_softmax(mw_builder *b, const mw_op_args *args) {
    mw_symbol *shifted = less_greatest(b, ARG(0), line_of(args), false);
    return mw_emit_to(b, OP("sub", shifted, log_total(b, shifted, line_of(args))), DTYPE(ARG(0)));
}

DECOMPOSITION(split_plain_softmax, split_softmax(b, args, false))
DECOMPOSITION(split_safe_softmax, split_softmax(b, args, true))

static void unless_whole(mw_offer *offer, uint32_t line, mw_decomposition *instead) {
    if (mw_offer_split(offer) & line && mw_layout_count(&offer->args->inputs[0]->layout))
        offer->instead = instead;
}

void mw_shard_softmax(mw_offer *offer) {
    mw_shard_along(offer);
    unless_whole(offer, line_of(offer->args), split_plain_softmax);
}

void mw_shard_safe_softmax(mw_offer *offer) {
    mw_shard_along(offer);
    unless_whole(offer, line_of(offer->args), split_safe_softmax);
}

void mw_shard_log_softmax(mw_offer *offer) {
    mw_shard_along(offer);
    unless_whole(offer, line_of(offer->args), split_log_softmax);
}

static uint32_t normalised_dims(const mw_op_args *args) {
    return UINT32_MAX << (DIMS(ARG(0)) - (args->int_count ? args->int_count : 1));
}

static mw_symbol *split_norm(mw_builder *b, const mw_op_args *args, bool centred) {
    uint32_t dims = normalised_dims(args);
    mw_symbol *x = mw_emit_reduced(b, mw_emit_widened(b, ARG(0)));
    x = centred ? OP("sub", x, over_lines(b, "mean", x, dims)) : x;
    mw_symbol *spread =
        OP("add", over_lines(b, "mean", OP("mul", x, x), dims), REAL(args->floats[0]));
    x = OP("mul", x, OP("rsqrt", spread));
    x = ARG(1) ? OP("mul", x, ARG(1)) : x;
    return mw_emit_to(b, centred && ARG(2) ? OP("add", x, ARG(2)) : x, DTYPE(ARG(0)));
}

DECOMPOSITION(split_layer_norm, split_norm(b, args, true))
DECOMPOSITION(split_rms_norm, split_norm(b, args, false))

void mw_shard_norm_backward(mw_offer *offer) {
    mw_offer_broadcast(offer, ~normalised_dims(offer->args));
}

void mw_shard_layer_norm(mw_offer *offer) {
    mw_shard_norm_backward(offer);
    unless_whole(offer, normalised_dims(offer->args), split_layer_norm);
}

void mw_shard_rms_norm(mw_offer *offer) {
    mw_shard_norm_backward(offer);
    unless_whole(offer, normalised_dims(offer->args), split_rms_norm);
}

static mw_symbol *split_losses(mw_builder *b, const mw_op_args *args) {
    uint32_t classes = 1U << (DIMS(ARG(0)) - 1);
    mw_symbol *target = EMIT("unsqueeze", IN(mw_emit_reduced(b, ARG(1))), INTS(-1));
    mw_symbol *counts = OP("ne", target, INTEGER(args->ints[0]));
    mw_symbol *shifted = less_greatest(b, ARG(0), classes, false);
    mw_symbol *picked =
        EMIT("gather", IN(shifted, OP("where", counts, target, INTEGER(0))), INTS(-1));
    mw_symbol *losses = OP("sub", log_total(b, shifted, classes), mw_emit_reduced(b, picked));
    losses = EMIT("squeeze", IN(OP("where", counts, losses, INTEGER(0))), INTS(-1));
    return mw_emit_to(b, losses, DTYPE(ARG(0)));
}

void mw_shard_losses_backward(mw_offer *offer) {
    for (uint32_t dim = 0; dim + 1 < DIMS(offer->args->inputs[0]); dim++)
        mw_offer_add(offer, (mw_division){{MW_SHARD(dim), MW_SHARD(dim), MW_SHARD(dim)},
                                          .result = MW_SHARD(dim)});
}

void mw_shard_losses(mw_offer *offer) {
    mw_shard_losses_backward(offer);
    unless_whole(offer, 1U << (DIMS(offer->args->inputs[0]) - 1), split_losses);
}
