/* Matrix products, and attention. */
#include "api/ops/rows/rows.h"

#include <limits.h>

static mw_layout batch_of(const mw_symbol *x) {
    mw_layout batch = x->layout;
    batch.dims -= 2;
    return batch;
}

static mw_status check_factors(const mw_symbol *left, const mw_symbol *right, mw_error *err) {
    if (DIMS(left) < 2 || DIMS(right) < 2)
        return MW_FAIL(err, MW_WRONG_SHAPE, "both factors must have at least two dimensions");
    if (SIZE(left, -1) != SIZE(right, -2))
        return MW_FAIL(err, MW_WRONG_SHAPE, "the inner sizes %" PRId64 " and %" PRId64 " differ",
                       SIZE(left, -1), SIZE(right, -2));
    if (SIZE(left, -2) > INT_MAX || SIZE(left, -1) > INT_MAX || SIZE(right, -1) > INT_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "a factor's sizes must be below 2^31");
    return MW_OK;
}

static mw_status infer_product(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (DTYPE(ARG(1)) != DTYPE(ARG(0)) || (ARG(2) && DTYPE(ARG(2)) != DTYPE(ARG(0))))
        return MW_FAIL(err, MW_WRONG_DTYPE, "the dtypes differ");
    MW_TRY(check_factors(ARG(0), ARG(1), err));
    mw_layout whole = batch_of(ARG(0));
    mw_layout right = batch_of(ARG(1));
    MW_TRY(mw_layout_broadcast(&whole, &right, err));
    whole.sizes[whole.dims++] = SIZE(ARG(0), -2);
    whole.sizes[whole.dims++] = SIZE(ARG(1), -1);
    if (ARG(2) && !mw_layout_broadcasts_to(&ARG(2)->layout, &whole))
        return MW_FAIL(err, MW_WRONG_SHAPE, "bias does not broadcast to the result");
    return mw_layout_init(results, whole.dtype, whole.dims, whole.sizes, err);
}

#define TRANSPOSED(x) EMIT("transpose", IN(x), INTS(-1, -2))
#define PRODUCT(left, right) OP("_mm", left, right, NULL)

/* A right factor that lies by columns, as linear's weight does, gets a gradient that does too. */
static mw_symbol *product_gradient(mw_builder *b, mw_backward *back, size_t input) {
    if (input != 1)
        return input ? GRAD : PRODUCT(GRAD, TRANSPOSED(SAVED(1)));
    if (SAVED(1)->layout.strides[DIMS(SAVED(1)) - 2] == 1)
        return TRANSPOSED(PRODUCT(TRANSPOSED(GRAD), SAVED(0)));
    return PRODUCT(TRANSPOSED(SAVED(0)), GRAD);
}

/* With one matrix on the right, all the left's rows make one product. */
static mw_symbol *multiply_rows(mw_builder *b, mw_symbol *left, mw_symbol *right, mw_symbol *bias) {
    if (DIMS(left) == 2)
        return OP("_mm", left, right, bias);
    mw_layout whole = left->layout;
    mw_layout rows = {.dims = 2, .sizes = {1, SIZE(left, -1)}};
    for (uint32_t dim = 0; dim + 1 < whole.dims; dim++)
        rows.sizes[0] *= whole.sizes[dim];
    whole.sizes[whole.dims - 1] = SIZE(right, -1);
    return mw_emit_reshape(b, OP("_mm", mw_emit_reshape(b, left, &rows), right, bias), &whole);
}

static mw_symbol *matmul(mw_builder *b, const mw_op_args *args) {
    mw_symbol *left = ARG(0);
    mw_symbol *right = ARG(1);
    if (!DIMS(left) || !DIMS(right))
        return REFUSE(MW_WRONG_SHAPE, "both factors must have at least one dimension");
    if (DIMS(right) == 1) {
        mw_symbol *column = EMIT("unsqueeze", IN(right), INTS(1));
        return EMIT("squeeze", IN(multiply_rows(b, left, column, NULL)), INTS(-1));
    }
    if (DIMS(right) == 2)
        return multiply_rows(b, left, right, NULL);
    if (DIMS(left) == 1)
        return EMIT("squeeze", IN(PRODUCT(EMIT("unsqueeze", IN(left), INTS(0)), right)), INTS(-2));
    return PRODUCT(left, right);
}

static mw_symbol *linear(mw_builder *b, const mw_op_args *args) {
    if (!DIMS(ARG(0)) || DIMS(ARG(1)) != 2)
        return REFUSE(MW_WRONG_SHAPE, "input must have a dimension, and weight two");
    if (ARG(2) && DIMS(ARG(2)) > 1 && DIMS(ARG(0)) != 2)
        return REFUSE(MW_WRONG_SHAPE, "bias must have at most one dimension");
    return multiply_rows(b, ARG(0), TRANSPOSED(ARG(1)), ARG(2));
}

static mw_symbol *mask_scores(mw_builder *b, mw_symbol *scores, mw_symbol *mask) {
    if (!mw_layout_broadcasts_to(&mask->layout, &scores->layout))
        return REFUSE(MW_WRONG_SHAPE, "attn_mask does not broadcast to the scores");
    if (DTYPE(mask) == MW_BOOL8)
        return OP("where", mask, scores, REAL(-INFINITY));
    if (DTYPE(mask) != DTYPE(scores) && DTYPE(mask) != MW_FLOAT32)
        return REFUSE(MW_WRONG_DTYPE, "attn_mask must be bool, float32 or the dtype of query");
    return OP("add", scores, mask);
}

static mw_symbol *causal_mask(mw_builder *b, const mw_symbol *scores) {
    mw_layout square = {MW_BOOL8, 2, .sizes = {SIZE(scores, -2), SIZE(scores, -1)}};
    return EMIT("tril", IN(mw_emit_repeated(b, &square, true)), INTS(0));
}

static mw_symbol *attention(mw_builder *b, const mw_op_args *args) {
    bool causal = args->ints[0];
    double scale = args->floats[1] != 0 ? args->floats[1] : 1 / sqrt((double)SIZE(ARG(0), -1));
    if (causal && ARG(3))
        return REFUSE(MW_INVALID_ARGUMENT, "it takes attn_mask or is_causal, not both");
    mw_symbol *scores = PRODUCT(OP("mul", ARG(0), REAL(scale)), TRANSPOSED(ARG(1)));
    if (causal || ARG(3))
        scores = mask_scores(b, scores, causal ? causal_mask(b, scores) : ARG(3));
    mw_symbol *weights = mw_emit_to(b, EMIT("_safe_softmax", IN(scores), INTS(-1)), DTYPE(ARG(0)));
    return PRODUCT(EMIT("dropout", IN(weights), INTS(true), FLOATS(args->floats[0])), ARG(2));
}

/* clang-format off */
const mw_op mw_product_ops[] = {
    {"matmul", "The product of vectors, matrices, or batches of them that broadcast",
     MW_CLASS_PRODUCT, .inputs = {"self", "other"}, .dtypes = MW_NUMERIC, .decompose = matmul,
     .sharding = mw_shard_product},
    {"linear", "input x the transpose of weight + bias", MW_CLASS_PRODUCT,
     .inputs = {"input", "weight", "bias"}, .optional = THIRD, .dtypes = MW_NUMERIC,
     .decompose = linear, .sharding = mw_shard_linear_layer},
    {"_mm", "left x right + bias, for batches of matrices that broadcast", MW_CLASS_PRODUCT,
     .inputs = {"left", "right", "bias"}, .optional = THIRD, .matrices = FIRST | SECOND,
     .dtypes = MW_NUMERIC, .infer = infer_product, .gradient = product_gradient,
     .saves = {SECOND, FIRST}, .sharding = mw_shard_product},
    {"scaled_dot_product_attention",
     "softmax(scale x query x key' + mask) x value; a scale of 0 is 1 / sqrt(the last size)",
     MW_CLASS_PRODUCT, .inputs = {"query", "key", "value", "attn_mask"}, .optional = FOURTH,
     .ints = {"is_causal"}, .floats = {"dropout_p", "scale"}, .dtypes = MW_FLOATING,
     .decompose = attention, .random = true, .sharding = mw_shard_attention},
    {0},
};
/* clang-format on */
