/* Sums, statistics and extremes. With no `dims`, a reduction is over all of them. */
#include "api/ops/rows/rows.h"

mw_status mw_read_reduced_dims(const mw_op_args *args, uint32_t *dims, mw_error *err) {
    *dims = args->int_count == args->op->int_count ? UINT32_MAX : 0;
    for (size_t i = args->op->int_count; i < args->int_count; i++) {
        uint32_t dim;
        MW_TRY(mw_layout_dim(&ARG(0)->layout, args->ints[i], &dim, err));
        if (*dims >> dim & 1)
            return MW_FAIL(err, MW_WRONG_SHAPE, "dimension %u is given twice", dim);
        *dims |= 1U << dim;
    }
    return MW_OK;
}

/* Gives the sizes that are left, and how many elements go into each of the result's. */
static mw_status reduce_sizes(const mw_op_args *args, bool keep, mw_layout *left, int64_t *count,
                              mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    size_t kept = 0;
    uint32_t dims;
    MW_TRY(mw_read_reduced_dims(args, &dims, err));
    *count = 1;
    for (uint32_t dim = 0; dim < self->dims; dim++) {
        *count *= dims >> dim & 1 ? self->sizes[dim] : 1;
        if (keep || !(dims >> dim & 1))
            sizes[kept++] = dims >> dim & 1 ? 1 : self->sizes[dim];
    }
    return mw_layout_init(left, self->dtype, kept, sizes, err);
}

static mw_dtype dtype_of_sum(mw_dtype dtype) {
    return mw_dtype_in(dtype, MW_FLOATING) ? dtype : MW_INT64;
}

static mw_status infer_sum(const mw_op_args *args, mw_layout *results, mw_error *err) {
    int64_t count;
    MW_TRY(reduce_sizes(args, args->ints[0], results, &count, err));
    results->dtype = dtype_of_sum(results->dtype);
    return MW_OK;
}

static mw_status infer_extreme(const mw_op_args *args, mw_layout *results, mw_error *err) {
    int64_t count;
    MW_TRY(reduce_sizes(args, args->ints[0], results, &count, err));
    return count ? MW_OK : MW_FAIL(err, MW_WRONG_SHAPE, "there are no elements to choose from");
}

static mw_status infer_position(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (args->int_count > 2)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it takes one dimension, or none");
    MW_TRY(infer_extreme(args, results, err));
    results->dtype = MW_INT64;
    return MW_OK;
}

/* Emits a reduction along the same dimensions as `args`. */
static mw_symbol *reduce_like(mw_builder *b, const mw_op_args *args, const char *name, mw_symbol *x,
                              bool keep) {
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {keep};
    uint32_t dims;
    CHECK(mw_read_reduced_dims(args, &dims, b->err));
    size_t count = args->int_count - args->op->int_count;
    memcpy(ints + 1, args->ints + args->op->int_count, count * sizeof *ints);
    return EMIT(name, IN(x), .ints = ints, .int_count = 1 + count);
}

/* Gives a result, or its gradient, the reduced dimensions back with the size 1. */
static mw_symbol *unreduce(mw_builder *b, const mw_op_args *args, mw_symbol *x) {
    mw_layout kept;
    int64_t count;
    CHECK(reduce_sizes(args, true, &kept, &count, b->err));
    return mw_emit_reshape(b, x, &kept);
}

static mw_symbol *spread(mw_builder *b, const mw_op_args *args, mw_symbol *grad) {
    return EMIT("expand", IN(unreduce(b, args, grad)), SIZES(&ARG(0)->layout));
}

GRADIENT(sum_gradient, spread(b, back->args, GRAD))

static mw_symbol *mean_gradient(mw_builder *b, mw_backward *back, size_t input) {
    int64_t means = mw_layout_count(&GRAD->layout);
    int64_t count = means ? mw_layout_count(&SAVED(input)->layout) / means : 1;
    return spread(b, back->args, OP("div", GRAD, INTEGER(count)));
}

/* Equals share the gradient. */
static mw_symbol *extreme_gradient(mw_builder *b, mw_backward *back, size_t input) {
    mw_symbol *wins = OP("eq", SAVED(input), unreduce(b, back->args, RESULT));
    mw_symbol *winners = reduce_like(b, back->args, "sum", wins, true);
    return OP("mul", OP("div", unreduce(b, back->args, GRAD), winners), wins);
}

static mw_symbol *wide_variance(mw_builder *b, const mw_op_args *args) {
    mw_layout left;
    int64_t count;
    CHECK(reduce_sizes(args, true, &left, &count, b->err));
    mw_symbol *x = mw_emit_widened(b, ARG(0));
    mw_symbol *apart = OP("sub", x, reduce_like(b, args, "mean", x, true));
    mw_symbol *squares = reduce_like(b, args, "sum", OP("mul", apart, apart), args->ints[0]);
    return OP("div", squares, REAL(fmax((double)count - args->floats[0], 0)));
}

DECOMPOSITION(variance, mw_emit_to(b, wide_variance(b, args), DTYPE(ARG(0))))

/* Where all are equal the gradient is 0, and not the square root's infinity. */
static mw_symbol *deviation(mw_builder *b, const mw_op_args *args) {
    mw_symbol *squared = wide_variance(b, args);
    mw_symbol *flat = OP("eq", squared, INTEGER(0));
    mw_symbol *root = OP("sqrt", OP("where", flat, INTEGER(1), squared));
    return mw_emit_to(b, OP("where", flat, INTEGER(0), root), DTYPE(ARG(0)));
}

/* Compares the number of elements that pass a test against 0 with 0. PyTorch keeps uint8. */
static mw_symbol *count_is(mw_builder *b, const mw_op_args *args, const char *test) {
    mw_symbol *count = reduce_like(b, args, "sum", OP(test, ARG(0), BOOLEAN(false)), args->ints[0]);
    return mw_emit_to(b, OP(test, count, INTEGER(0)),
                      DTYPE(ARG(0)) == MW_UINT8 ? MW_UINT8 : MW_BOOL8);
}

DECOMPOSITION(any, count_is(b, args, "ne"))
DECOMPOSITION(all, count_is(b, args, "eq"))

static mw_symbol *pick(mw_builder *b, const mw_op_args *args, const char *finder) {
    int64_t dim = args->ints[1];
    mw_symbol *keys = DTYPE(ARG(0)) == MW_BOOL8 ? mw_emit_to(b, ARG(0), MW_UINT8) : ARG(0);
    mw_symbol *indices = EMIT(finder, IN(keys), INTS(true, dim));
    mw_symbol *values = EMIT("gather", IN(ARG(0), indices), INTS(dim));
    args->results[1] = args->ints[0] ? indices : EMIT("squeeze", IN(indices), INTS(dim));
    return args->ints[0] ? values : EMIT("squeeze", IN(values), INTS(dim));
}

DECOMPOSITION(greatest, pick(b, args, "argmax"))
DECOMPOSITION(least, pick(b, args, "argmin"))

static mw_status infer_cumsum(const mw_op_args *args, mw_layout *results, mw_error *err) {
    uint32_t dim;
    *results = mw_layout_dense(&ARG(0)->layout);
    results->dtype = dtype_of_sum(results->dtype);
    return mw_layout_dim(results, args->ints[0], &dim, err);
}

static mw_symbol *cumsum_gradient(mw_builder *b, mw_backward *back, size_t input) {
    (void)input;
    mw_symbol *backwards = EMIT("flip", IN(GRAD), SAME_INTS(back->args));
    mw_symbol *sums = EMIT("cumsum", IN(backwards), SAME_INTS(back->args));
    return EMIT("flip", IN(sums), SAME_INTS(back->args));
}

static mw_status infer_topk(const mw_op_args *args, mw_layout *results, mw_error *err) {
    mw_layout top = ARG(0)->layout;
    int64_t k = args->ints[1];
    uint32_t dim;
    MW_TRY(mw_layout_dim(&top, args->ints[0], &dim, err));
    if (k < !top.dims || k > mw_layout_size(&top, dim))
        return MW_FAIL(err, MW_WRONG_SHAPE, "k is %" PRId64 ", out of range for the size %" PRId64,
                       k, mw_layout_size(&top, dim));
    top.sizes[dim] = k;
    return mw_layout_init(results, MW_INT64, top.dims, top.sizes, err);
}

static mw_symbol *topk(mw_builder *b, const mw_op_args *args) {
    args->results[1] = EMIT("_topk_indices", IN(ARG(0)), SAME_INTS(args));
    return EMIT("gather", IN(ARG(0), args->results[1]), INTS(args->ints[0]));
}

/* clang-format off */
#define REDUCTION .op_class = MW_CLASS_REDUCTION, .inputs = {"self"}, .ints = {"keepdim"}, \
    .list = "dims"
#define EXTREME REDUCTION, .infer = infer_extreme, .gradient = extreme_gradient, \
    .saves = {FIRST | OUTPUT}
#define POSITION REDUCTION, .dtypes = MW_NUMERIC, .infer = infer_position, .no_gradient = true
#define SPREAD REDUCTION, .floats = {"correction"}, .dtypes = MW_FLOATING
#define PICK .op_class = MW_CLASS_REDUCTION, .inputs = {"self"}, .ints = {"keepdim", "dim"}, \
    .results = 2
#define TOPK .op_class = MW_CLASS_ALONG, .inputs = {"self"}, .ints = {"dim", "k", "largest"}, \
    .dtypes = MW_NUMERIC

const mw_op mw_reduction_ops[] = {
    {"sum", "The sum; int64 for integers and bools", REDUCTION, .infer = infer_sum,
     .gradient = sum_gradient, .sharding = mw_shard_sum},
    {"mean", "The mean", REDUCTION, .dtypes = MW_FLOATING, .infer = infer_sum,
     .gradient = mean_gradient, .sharding = mw_shard_mean},
    {"var", "The variance, with count - correction as its divisor", SPREAD, .decompose = variance},
    {"std", "The square root of var", SPREAD, .decompose = deviation},
    {"any", "Whether any element is not 0", REDUCTION, .decompose = any},
    {"all", "Whether no element is 0", REDUCTION, .decompose = all},
    {"amax", "The greatest element, or NaN", EXTREME, .sharding = mw_shard_amax},
    {"amin", "The least element, or NaN", EXTREME, .sharding = mw_shard_amin},
    {"argmax", "The index of the first greatest element, along one dimension or all", POSITION,
     .sharding = mw_shard_argmax},
    {"argmin", "The index of the first least element, along one dimension or all", POSITION,
     .sharding = mw_shard_argmin},
    {"max", "The greatest along dim, and its index", PICK, .decompose = greatest},
    {"min", "The least along dim, and its index", PICK, .decompose = least},
    {"cumsum", "Running sums; int64 for integers and bools", MW_CLASS_ALONG, .inputs = {"self"},
     .ints = {"dim"}, .infer = infer_cumsum, .gradient = cumsum_gradient, .in_place = true,
     .sharding = mw_shard_cumsum},
    {"topk", "The k largest, or else smallest, in order, and their indices", TOPK, .results = 2,
     .decompose = topk},
    {"_topk_indices", "The indices of topk", TOPK, .infer = infer_topk, .no_gradient = true,
     .sharding = mw_shard_along},
    {0},
};
/* clang-format on */
