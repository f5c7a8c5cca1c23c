/* What networks do along a line, with a fused kernel each way; and the optimisers' steps. */
#include "api/ops/rows/rows.h"

#include <milkweed/reduction.h>

static mw_status infer_along(const mw_op_args *args, mw_layout *results, mw_error *err) {
    uint32_t dim;
    MW_TRY(mw_infer_like_first(args, results, err));
    return mw_layout_dim(results, args->ints[0], &dim, err);
}

static mw_status check_alike(const mw_op_args *args, size_t i, mw_error *err) {
    if (!mw_layouts_have_same_sizes(&ARG(i)->layout, &ARG(0)->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "%s must have the sizes of %s", args->op->inputs[i],
                       args->op->inputs[0]);
    return MW_OK;
}

static mw_status check_floating(const mw_op_args *args, size_t i, mw_error *err) {
    if (!mw_dtype_in(DTYPE(ARG(i)), MW_FLOATING))
        return MW_FAIL(err, MW_WRONG_DTYPE, "%s must be floating-point", args->op->inputs[i]);
    return MW_OK;
}

/* 16-bit tensors may have float32 ones beside them. */
static mw_status check_precision(const mw_op_args *args, size_t i, mw_error *err) {
    if (DTYPE(ARG(i)) == DTYPE(ARG(0)) ||
        (DTYPE(ARG(i)) == MW_FLOAT32 && mw_dtype_in(DTYPE(ARG(0)), MW_HALVES)))
        return MW_OK;
    return MW_FAIL(err, MW_WRONG_DTYPE, "%s must have the dtype of %s", args->op->inputs[i],
                   args->op->inputs[0]);
}

static mw_status infer_along_backward(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(check_alike(args, 1, err));
    MW_TRY(check_precision(args, 1, err));
    return infer_along(args, results, err);
}

GRADIENT(softmax_gradient, EMIT("_softmax_backward", IN(GRAD, RESULT), SAME_INTS(back->args)))
GRADIENT(log_softmax_gradient,
         EMIT("_log_softmax_backward", IN(GRAD, RESULT), SAME_INTS(back->args)))

/* The inputs from `first` on are the weight and any bias. */
static mw_status check_norm(const mw_op_args *args, size_t first, mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    mw_layout line = {.dims = args->int_count ? (uint32_t)args->int_count : 1};
    if (args->int_count > self->dims || !self->dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "there are too few dimensions to normalise");
    memcpy(line.sizes, self->sizes + self->dims - line.dims, line.dims * sizeof *line.sizes);
    if (args->int_count && memcmp(line.sizes, args->ints, line.dims * sizeof *line.sizes) != 0)
        return MW_FAIL(err, MW_WRONG_SHAPE, "normalized_shape is not the last sizes");
    for (size_t i = first; i < args->input_count; i++) {
        if (!ARG(i))
            continue;
        MW_TRY(check_precision(args, i, err));
        if (!mw_layouts_have_same_sizes(&ARG(i)->layout, &line))
            return MW_FAIL(err, MW_WRONG_SHAPE, "%s must have the sizes that are normalised",
                           args->op->inputs[i]);
    }
    return MW_OK;
}

static mw_status infer_norm(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(check_norm(args, 1, err));
    return mw_infer_like_first(args, results, err);
}

static mw_status infer_norm_backward(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(check_alike(args, 1, err));
    MW_TRY(check_precision(args, 1, err));
    MW_TRY(check_norm(args, 2, err));
    results[0] = results[1] = mw_layout_dense(&ARG(0)->layout);
    return MW_OK;
}

/* One launch gives the input's gradient and the terms of the weight's. */
static mw_symbol *norm_gradient(mw_builder *b, mw_backward *back, size_t input, const char *name) {
    mw_symbol *both[2] = {NULL, back->kept};
    if (input == 2)
        return GRAD;
    if (input == 0 || !back->kept)
        EMIT(name, IN(GRAD, SAVED(0), SAVED(1)), SAME_INTS(back->args),
             FLOATS(back->args->floats[0]), .results = both, .result_count = 2);
    back->kept = both[1];
    return both[input];
}

GRADIENT(layer_norm_gradient, norm_gradient(b, back, input, "_layer_norm_backward"))
GRADIENT(rms_norm_gradient, norm_gradient(b, back, input, "_rms_norm_backward"))

static mw_status infer_losses(const mw_op_args *args, mw_layout *results, mw_error *err) {
    const mw_layout *logits = &ARG(0)->layout;
    if (DTYPE(ARG(1)) != MW_INT64)
        return MW_FAIL(err, MW_WRONG_DTYPE, "target must be int64");
    if (!logits->dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "the logits need a dimension for the classes");
    MW_TRY(mw_layout_init(results, logits->dtype, logits->dims - 1, logits->sizes, err));
    if (!mw_layouts_have_same_sizes(results, &ARG(1)->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "target must have the logits' sizes, less the classes");
    return MW_OK;
}

static mw_status infer_losses_backward(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(infer_losses(args, results, err));
    MW_TRY(check_precision(args, 2, err));
    if (!mw_layouts_have_same_sizes(results, &ARG(2)->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "grad must have the sizes of target");
    return mw_infer_like_first(args, results, err);
}

GRADIENT(losses_gradient,
         EMIT("_cross_entropy_backward", IN(SAVED(0), SAVED(1), GRAD), SAME_INTS(back->args)))

static mw_symbol *classes_last(mw_builder *b, mw_symbol *logits) {
    int64_t order[MW_ARRAY_DIMS_MAX] = {0, 2, 3, 4, 5, 6, 7};
    if (DIMS(logits) < 3)
        return logits;
    order[DIMS(logits) - 1] = 1;
    return EMIT("permute", IN(logits), .ints = order, .int_count = DIMS(logits));
}

static mw_symbol *cross_entropy(mw_builder *b, const mw_op_args *args) {
    int64_t reduction = args->ints[0];
    int64_t ignored = args->ints[1];
    if (reduction && reduction != MW_SUM && reduction != MW_AVG)
        return REFUSE(MW_INVALID_ARGUMENT, "the reduction must be none, sum or avg");
    mw_symbol *losses = EMIT("_cross_entropy", IN(classes_last(b, ARG(0)), ARG(1)), INTS(ignored));
    if (!reduction)
        return losses;
    mw_symbol *total = EMIT("sum", IN(mw_emit_widened(b, losses)), INTS(false));
    if (reduction == MW_AVG)
        total = OP("div", total, EMIT("sum", IN(OP("ne", ARG(1), INTEGER(ignored))), INTS(false)));
    return mw_emit_to(b, total, DTYPE(ARG(0)));
}

/* The last inputs of a step may be numbers, or tensors so that they can change between replays. */
static mw_status check_setting(const mw_op_args *args, size_t i, double least, mw_error *err) {
    if (ARG(i)->layout.dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "%s must be a number or have no dimensions",
                       args->op->inputs[i]);
    if (ARG(i)->is_number && !(mw_symbol_real(ARG(i)) >= least))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is %g, which is not %g or more",
                       args->op->inputs[i], mw_symbol_real(ARG(i)), least);
    return MW_OK;
}

static mw_status infer_step(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)results;
    for (size_t i = 1; !mw_op_mask_has(args->op->numbers, i); i++) {
        if (!ARG(i))
            continue;
        MW_TRY(check_alike(args, i, err));
        MW_TRY(check_floating(args, i, err));
    }
    for (size_t i = 0; i < args->float_count; i++)
        if (!(args->floats[i] >= 0))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is %g, which is not 0 or more",
                           args->op->floats[i], args->floats[i]);
    return check_setting(args, args->input_count - 1, 0, err);
}

static mw_status infer_sgd(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (!ARG(1) && args->floats[0] != 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "momentum needs a velocity");
    return infer_step(args, results, err);
}

static mw_status infer_adamw(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(check_setting(args, 4, 1, err));
    if (args->floats[0] >= 1 || args->floats[1] >= 1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the betas must be below 1");
    return infer_step(args, results, err);
}

/* clang-format off */
#define LINE .op_class = MW_CLASS_ALONG, .dtypes = MW_FLOATING
#define SOFTMAX(rule) LINE, .inputs = {"self"}, .ints = {"dim"}, .infer = infer_along, \
    .gradient = (rule), .saves = {OUTPUT}
#define SOFTMAX_BACKWARD LINE, .inputs = {"grad", "result"}, .ints = {"dim"}, \
    .infer = infer_along_backward
#define NORM LINE, .list = "normalized_shape", .floats = {"eps"}, .dense = EVERY
#define NORM_FORWARD(rule) NORM, .optional = SECOND | THIRD, .infer = infer_norm, \
    .gradient = (rule), .saves = {FIRST | SECOND, FIRST | SECOND}
#define NORM_BACKWARD NORM, .inputs = {"grad", "input", "weight"}, .optional = THIRD, \
    .results = 2, .infer = infer_norm_backward
#define STEP .op_class = MW_CLASS_POINTWISE, .dtypes = MW_FLOATING, .no_result = true, \
    .no_gradient = true

const mw_op mw_network_ops[] = {
    {"softmax", "exp(self), scaled to add up to 1 along dim", SOFTMAX(softmax_gradient),
     .sharding = mw_shard_softmax},
    {"log_softmax", "The logarithm of softmax", SOFTMAX(log_softmax_gradient),
     .sharding = mw_shard_log_softmax},
    {"_safe_softmax", "softmax, but 0 where a whole line is -infinity", SOFTMAX(softmax_gradient),
     .sharding = mw_shard_safe_softmax},
    {"_softmax_backward", "The gradient of softmax", SOFTMAX_BACKWARD, .sharding = mw_shard_along},
    {"_log_softmax_backward", "The gradient of log_softmax", SOFTMAX_BACKWARD,
     .sharding = mw_shard_along},

    {"layer_norm", "Gives the last dimensions, or the last one, a mean of 0 and a variance of 1",
     NORM_FORWARD(layer_norm_gradient), .inputs = {"input", "weight", "bias"},
     .sharding = mw_shard_layer_norm},
    {"rms_norm", "Gives the last dimensions, or the last one, a mean square of 1",
     NORM_FORWARD(rms_norm_gradient), .inputs = {"input", "weight"}, .sharding = mw_shard_rms_norm},
    {"_layer_norm_backward", "The gradient of layer_norm's input, and the terms of its weight's",
     NORM_BACKWARD, .sharding = mw_shard_norm_backward},
    {"_rms_norm_backward", "The gradient of rms_norm's input, and the terms of its weight's",
     NORM_BACKWARD, .sharding = mw_shard_norm_backward},

    {"cross_entropy", "The loss of logits, whose classes are dimension 1, against class indices",
     LINE, .inputs = {"logits", "target"}, .ints = {"reduction", "ignore_index"},
     .decompose = cross_entropy},
    {"_cross_entropy", "Each target's loss, where the classes come last", LINE,
     .inputs = {"logits", "target"}, .ints = {"ignore_index"}, .infer = infer_losses,
     .indexes = true, .gradient = losses_gradient, .saves = {FIRST | SECOND},
     .sharding = mw_shard_losses},
    {"_cross_entropy_backward", "The gradient of _cross_entropy", LINE,
     .inputs = {"logits", "target", "grad"}, .ints = {"ignore_index"},
     .infer = infer_losses_backward, .indexes = true, .sharding = mw_shard_losses_backward},

    {"sgd_step_", "A step of torch.optim.SGD; velocity starts as zeros", STEP,
     .inputs = {"param", "velocity", "grad", "lr"}, .optional = SECOND, .numbers = FOURTH,
     .mutated = FIRST | SECOND, .ints = {"nesterov"}, .floats = {"momentum", "weight_decay"},
     .infer = infer_sgd},
    {"adamw_step_", "A step of torch.optim.AdamW; the averages start as zeros, and step as 1", STEP,
     .inputs = {"param", "exp_avg", "exp_avg_sq", "grad", "step", "lr"}, .numbers = FIFTH | SIXTH,
     .mutated = FIRST | SECOND | THIRD, .floats = {"beta1", "beta2", "eps", "weight_decay"},
     .infer = infer_adamw},
    {0},
};
/* clang-format on */
