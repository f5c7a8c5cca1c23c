/* Windows that slide over images, which are the last two dimensions. A convolution is a product
 * with the unfolded windows. */
#include "api/ops/rows/rows.h"
#include "api/ops/window.h"

static mw_status check_axis(const int64_t *ints, size_t axis, mw_error *err) {
    static const char *const names[] = {"kernel size", "stride", "padding", "dilation"};
    for (size_t i = 0; i < 4; i++) {
        int64_t value = ints[2 * i + axis];
        if (value < (i != 2) || value > 1 << 20)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "a %s of %" PRId64 " is out of range",
                           names[i], value);
    }
    return MW_OK;
}

/* Counts the windows down and across an image. */
static mw_status count_windows(const int64_t *ints, const int64_t *image, bool ceil_mode,
                               int64_t counts[2], mw_error *err) {
    for (size_t i = 0; i < 2; i++) {
        MW_TRY(check_axis(ints, i, err));
        if (image[i] < 1 || image[i] > INT32_MAX)
            return MW_FAIL(err, MW_WRONG_SHAPE, "an image cannot have a side of %" PRId64,
                           image[i]);
        counts[i] = mw_window_axis_of(ints, i, image[i], ceil_mode).windows;
        if (counts[i] < 1)
            return MW_FAIL(err, MW_WRONG_SHAPE, "the window is larger than the padded image");
    }
    return MW_OK;
}

static mw_status count_windows_of(const mw_symbol *x, const int64_t *ints, bool ceil_mode,
                                  int64_t counts[2], mw_error *err) {
    if ((DIMS(x) != 3 && DIMS(x) != 4) || !SIZE(x, -3))
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "images are [channels, height, width], or a batch of those");
    return count_windows(ints, x->layout.sizes + DIMS(x) - 2, ceil_mode, counts, err);
}

static mw_status infer_unfold(const mw_op_args *args, mw_layout *results, mw_error *err) {
    int64_t counts[2];
    int64_t sizes[3] = {SIZE(ARG(0), -4)};
    MW_TRY(count_windows_of(ARG(0), args->ints, false, counts, err));
    if (__builtin_mul_overflow(SIZE(ARG(0), -3), args->ints[0] * args->ints[1], &sizes[1]))
        return MW_FAIL(err, MW_TOO_LARGE, "a tensor has at most 2^48 elements");
    sizes[2] = counts[0] * counts[1];
    return mw_layout_init(results, DTYPE(ARG(0)), DIMS(ARG(0)) - 1, sizes + 4 - DIMS(ARG(0)), err);
}

static mw_status infer_fold(const mw_op_args *args, mw_layout *results, mw_error *err) {
    const mw_symbol *self = ARG(0);
    int64_t counts[2];
    MW_TRY(count_windows(args->ints, args->ints + 8, false, counts, err));
    int64_t area = args->ints[0] * args->ints[1];
    if ((DIMS(self) != 2 && DIMS(self) != 3) || !SIZE(self, -2) || SIZE(self, -2) % area ||
        SIZE(self, -1) != counts[0] * counts[1])
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "self must be [channels x %" PRId64 ", %" PRId64 "], or a batch of those",
                       area, counts[0] * counts[1]);
    int64_t sizes[] = {SIZE(self, -3), SIZE(self, -2) / area, args->ints[8], args->ints[9]};
    return mw_layout_init(results, DTYPE(self), DIMS(self) + 1, sizes + 3 - DIMS(self), err);
}

static mw_symbol *unfold_gradient(mw_builder *b, mw_backward *back, size_t input) {
    int64_t ints[10] = {[8] = SIZE(SAVED(input), -2), SIZE(SAVED(input), -1)};
    memcpy(ints, back->args->ints, 8 * sizeof *ints);
    return EMIT("fold", IN(GRAD), .ints = ints, .int_count = 10);
}

GRADIENT(fold_gradient, EMIT("unfold", IN(GRAD), .ints = back->args->ints, .int_count = 8))

static mw_status check_filters(const mw_op_args *args, int64_t groups, mw_error *err) {
    const mw_symbol *weight = ARG(1);
    int64_t channels = SIZE(ARG(0), -3);
    if (DIMS(weight) != 4 || groups < 1 || !SIZE(weight, 0) || SIZE(weight, 0) % groups ||
        channels % groups || SIZE(weight, 1) != channels / groups)
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "weight must be [filters, channels / groups, height, width], and the "
                       "%" PRId64 " groups must divide both the filters and the channels",
                       groups);
    if (ARG(2) && (DIMS(ARG(2)) != 1 || SIZE(ARG(2), 0) != SIZE(weight, 0)))
        return MW_FAIL(err, MW_WRONG_SHAPE, "bias must have an element for each filter");
    return MW_OK;
}

static mw_symbol *conv2d(mw_builder *b, const mw_op_args *args) {
    int64_t window[8] = {SIZE(ARG(1), 2), SIZE(ARG(1), 3)};
    int64_t groups = args->ints[6];
    mw_layout whole = ARG(0)->layout;
    int64_t counts[2];
    memcpy(window + 2, args->ints, 6 * sizeof *window);
    CHECK(check_filters(args, groups, b->err));
    CHECK(count_windows_of(ARG(0), window, false, counts, b->err));
    int64_t filters = SIZE(ARG(1), 0) / groups;
    int64_t taps = SIZE(ARG(1), 1) * window[0] * window[1];
    mw_symbol *columns = EMIT("unfold", IN(ARG(0)), .ints = window, .int_count = 8);
    columns = EMIT("view", IN(columns), INTS(SIZE(ARG(0), -4), groups, taps, SIZE(columns, -1)));
    mw_symbol *weight = EMIT("reshape", IN(ARG(1)), INTS(groups, filters, taps));
    mw_symbol *bias = ARG(2) ? EMIT("reshape", IN(ARG(2)), INTS(groups, filters, 1)) : NULL;
    whole.sizes[whole.dims - 3] = SIZE(ARG(1), 0);
    memcpy(whole.sizes + whole.dims - 2, counts, sizeof counts);
    return mw_emit_reshape(b, OP("_mm", weight, columns, bias), &whole);
}

static mw_status infer_pool(const mw_op_args *args, mw_layout *results, mw_error *err) {
    mw_layout pooled = ARG(0)->layout;
    int64_t counts[2];
    MW_TRY(count_windows_of(ARG(0), args->ints, args->ints[8], counts, err));
    if (args->ints[4] > args->ints[0] / 2 || args->ints[5] > args->ints[1] / 2)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the padding is more than half the kernel size");
    memcpy(pooled.sizes + pooled.dims - 2, counts, sizeof counts);
    return mw_layout_init(results, MW_INT64, pooled.dims, pooled.sizes, err);
}

static mw_symbol *max_pool2d(mw_builder *b, const mw_op_args *args) {
    mw_symbol *indices = EMIT("_max_pool2d_indices", IN(ARG(0)), SAME_INTS(args));
    mw_symbol *pixels = EMIT("flatten", IN(ARG(0)), INTS(-2, -1));
    mw_symbol *chosen = EMIT("flatten", IN(indices), INTS(-2, -1));
    return mw_emit_reshape(b, EMIT("gather", IN(pixels, chosen), INTS(-1)), &indices->layout);
}

/* clang-format off */
#define SLIDING "stride_h", "stride_w", "padding_h", "padding_w", "dilation_h", "dilation_w"
#define WINDOW "kernel_h", "kernel_w", SLIDING
#define IMAGES .op_class = MW_CLASS_WINDOW, .inputs = {"self"}
#define POOL IMAGES, .ints = {WINDOW, "ceil_mode"}, .dtypes = MW_NUMERIC

const mw_op mw_window_ops[] = {
    {"conv2d", "The cross-correlation of images with filters", MW_CLASS_WINDOW,
     .inputs = {"input", "weight", "bias"}, .optional = THIRD, .ints = {SLIDING, "groups"},
     .dtypes = MW_NUMERIC, .decompose = conv2d, .sharding = mw_shard_conv2d},
    {"unfold", "A column for each window of an image, as torch.nn.functional's", IMAGES,
     .ints = {WINDOW}, .dense = FIRST, .infer = infer_unfold,
     .gradient = unfold_gradient, .sharding = mw_shard_images},
    {"fold", "Adds such columns up into an image", IMAGES, .ints = {WINDOW, "height", "width"},
     .dtypes = MW_FLOATING, .dense = FIRST, .infer = infer_fold, .gradient = fold_gradient,
     .sharding = mw_shard_images},
    {"max_pool2d", "The greatest element of each window", POOL, .decompose = max_pool2d},
    {"_max_pool2d_indices", "Where in its image each of those is", POOL, .dense = FIRST,
     .infer = infer_pool, .no_gradient = true, .sharding = mw_shard_pool},
    {0},
};
/* clang-format on */
