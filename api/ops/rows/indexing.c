/* Reading and adding at indices. All of it comes down to gather and scatter_add, whose kernels move
 * whole rows where an index is expanded along them. */
#include "api/ops/rows/rows.h"

static uint32_t dims_or_one(const mw_symbol *x) {
    return DIMS(x) ? DIMS(x) : 1;
}

/* The index must be no larger than `x`, but along `except`. */
static mw_status check_within(const mw_symbol *index, const mw_symbol *x, const char *name,
                              uint32_t except, mw_error *err) {
    if (dims_or_one(index) != dims_or_one(x))
        return MW_FAIL(err, MW_WRONG_SHAPE, "index must have as many dimensions as %s", name);
    for (uint32_t dim = 0; dim < DIMS(index); dim++)
        if (dim != except && SIZE(index, dim) > SIZE(x, dim))
            return MW_FAIL(err, MW_WRONG_SHAPE, "index is larger than %s in dimension %u", name,
                           dim);
    return MW_OK;
}

static mw_status infer_gather(const mw_op_args *args, mw_layout *results, mw_error *err) {
    uint32_t dim;
    MW_TRY(mw_layout_dim(&ARG(0)->layout, args->ints[0], &dim, err));
    if (!mw_dtype_in(DTYPE(ARG(1)), MW_INDICES))
        return MW_FAIL(err, MW_WRONG_DTYPE, "indices must be int64 or int32");
    MW_TRY(check_within(ARG(1), ARG(0), "self", dim, err));
    if (!SIZE(ARG(0), dim) && mw_layout_count(&ARG(1)->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "every index is out of range for the size 0");
    *results = mw_layout_dense(&ARG(1)->layout);
    results->dtype = DTYPE(ARG(0));
    return MW_OK;
}

static mw_status infer_scatter_add(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(infer_gather(args, results, err));
    MW_TRY(check_within(ARG(1), ARG(2), "src", UINT32_MAX, err));
    if (DTYPE(ARG(2)) != DTYPE(ARG(0)))
        return MW_FAIL(err, MW_WRONG_DTYPE, "src must have the dtype of self");
    return mw_infer_like_first(args, results, err);
}

/* In 16 bits, the gradient of an element that is read often would stop growing. */
static mw_symbol *gather_gradient(mw_builder *b, mw_backward *back, size_t input) {
    (void)input;
    mw_symbol *terms = mw_emit_widened(b, GRAD);
    mw_layout sums = SAVED(0)->layout;
    sums.dtype = DTYPE(terms);
    return EMIT("scatter_add", IN(mw_emit_repeated(b, &sums, 0), SAVED(1), terms),
                SAME_INTS(back->args));
}

static mw_symbol *scatter_add_gradient(mw_builder *b, mw_backward *back, size_t input) {
    if (input == 0)
        return GRAD;
    mw_symbol *used = EMIT("gather", IN(GRAD, SAVED(1)), SAME_INTS(back->args));
    if (mw_layout_count(&used->layout) == mw_layout_count(&SAVED(2)->layout))
        return mw_emit_reshape(b, used, &SAVED(2)->layout);
    mw_symbol *whole = mw_emit_full(b, &SAVED(2)->layout, 0);
    mw_symbol *corner = whole;
    for (uint32_t dim = 0; dim < DIMS(whole); dim++)
        corner = EMIT("narrow", IN(corner), INTS(dim, 0, SIZE(used, dim)));
    if (mw_layout_count(&used->layout))
        OP("copy_", corner, used);
    return whole;
}

static mw_symbol *index_select(mw_builder *b, const mw_op_args *args) {
    mw_layout selected = ARG(0)->layout;
    mw_layout upright = {.dims = selected.dims, .sizes = {1, 1, 1, 1, 1, 1, 1, 1}};
    uint32_t dim;
    CHECK(mw_layout_dim(&selected, args->ints[0], &dim, b->err));
    if (DIMS(ARG(1)) > 1)
        return REFUSE(MW_WRONG_SHAPE, "index must have at most one dimension");
    if (!SIZE(ARG(0), dim) && SIZE(ARG(1), 0))
        return REFUSE(MW_WRONG_SHAPE, "every index is out of range for the size 0");
    upright.sizes[dim] = selected.sizes[dim] = SIZE(ARG(1), 0);
    mw_symbol *index = EMIT("expand", IN(mw_emit_reshape(b, ARG(1), &upright)), SIZES(&selected));
    return EMIT("gather", IN(ARG(0), index), INTS(dim));
}

static mw_symbol *embedding(mw_builder *b, const mw_op_args *args) {
    int64_t sizes[MW_ARRAY_DIMS_MAX + 1];
    if (DIMS(ARG(0)) != 2)
        return REFUSE(MW_WRONG_SHAPE, "weight must have two dimensions");
    memcpy(sizes, ARG(1)->layout.sizes, sizeof ARG(1)->layout.sizes);
    sizes[DIMS(ARG(1))] = SIZE(ARG(0), 1);
    mw_symbol *flat = EMIT("flatten", IN(ARG(1)), INTS(0, -1));
    mw_symbol *rows = EMIT("index_select", IN(ARG(0), flat), INTS(0));
    return EMIT("view", IN(rows), .ints = sizes, .int_count = DIMS(ARG(1)) + 1);
}

static mw_symbol *count_from(mw_builder *b, int64_t start, int64_t count, int64_t step) {
    return EMIT("arange", IN(INTEGER(start), INTEGER(start + count * step), INTEGER(step)),
                INTS(MW_INT64));
}

static mw_symbol *flip(mw_builder *b, const mw_op_args *args) {
    uint32_t dim;
    CHECK(mw_layout_dim(&ARG(0)->layout, args->ints[0], &dim, b->err));
    int64_t size = SIZE(ARG(0), dim);
    return EMIT("index_select", IN(ARG(0), count_from(b, size - 1, size, -1)), INTS(dim));
}

/* Keeps the elements whose column compares so with their row + diagonal. */
static mw_symbol *triangle(mw_builder *b, const mw_op_args *args, const char *comparison) {
    int64_t diagonal = args->ints[0];
    if (DIMS(ARG(0)) < 2)
        return REFUSE(MW_WRONG_SHAPE, "self must have at least two dimensions");
    if (diagonal < -MW_ELEMENTS_MAX || diagonal > MW_ELEMENTS_MAX)
        diagonal = diagonal < 0 ? -MW_ELEMENTS_MAX : MW_ELEMENTS_MAX;
    mw_symbol *rows = EMIT("unsqueeze", IN(count_from(b, diagonal, SIZE(ARG(0), -2), 1)), INTS(1));
    mw_symbol *kept = OP(comparison, count_from(b, 0, SIZE(ARG(0), -1), 1), rows);
    return OP("where", kept, ARG(0), BOOLEAN(false));
}

DECOMPOSITION(lower_triangle, triangle(b, args, "le"))
DECOMPOSITION(upper_triangle, triangle(b, args, "ge"))

/* clang-format off */
#define INDEXING .op_class = MW_CLASS_INDEXING
#define TRIANGLE .op_class = MW_CLASS_WINDOW, .inputs = {"self"}, .ints = {"diagonal"}, \
    .in_place = true

const mw_op mw_indexing_ops[] = {
    {"gather", "For each index, the element that it points to along dim", INDEXING,
     .inputs = {"self", "index"}, .ints = {"dim"}, .infer = infer_gather, .indexes = true,
     .gradient = gather_gradient, .saves = {SECOND}, .sharding = mw_shard_gather},
    {"scatter_add", "self, with each element of src added where its index points along dim",
     INDEXING, .inputs = {"self", "index", "src"}, .ints = {"dim"}, .infer = infer_scatter_add,
     .indexes = true, .in_place = true, .gradient = scatter_add_gradient, .saves = {0, 0, SECOND},
     .sharding = mw_shard_scatter_add},
    {"index_select", "The slices along dim that a list of indices names", INDEXING,
     .inputs = {"self", "index"}, .ints = {"dim"}, .decompose = index_select,
     .sharding = mw_shard_index_select},
    {"embedding", "For each index, that row of weight", INDEXING, .inputs = {"weight", "indices"},
     .decompose = embedding, .sharding = mw_shard_embedding},
    {"flip", "A copy in reverse order along dim", MW_CLASS_ALONG, .inputs = {"self"},
     .ints = {"dim"}, .decompose = flip},
    {"tril", "self, with 0 above the diagonal", TRIANGLE, .decompose = lower_triangle},
    {"triu", "self, with 0 below the diagonal", TRIANGLE, .decompose = upper_triangle},
    {0},
};
/* clang-format on */
