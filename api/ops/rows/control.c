/* What needs more than its operands: the mesh, the generator, the tape, or bytes from outside. */
#include "api/ops/rows/rows.h"

#include <milkweed/reduction.h>

static mw_status check_reduction(int64_t reduction, mw_dtype dtype, mw_error *err) {
    if (reduction != MW_SUM && reduction != MW_MIN && reduction != MW_MAX && reduction != MW_AVG &&
        reduction != MW_PROD)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%" PRId64 " is not a reduction", reduction);
    if (reduction == MW_AVG && !mw_dtype_in(dtype, MW_FLOATING))
        return MW_FAIL(err, MW_WRONG_DTYPE, "an average must be floating-point");
    return MW_OK;
}

static mw_status infer_all_reduce(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(check_reduction(args->ints[0], DTYPE(ARG(0)), err));
    return mw_infer_like_first(args, results, err);
}

static bool picks_an_extreme(const mw_op_args *args) {
    return args->ints[0] == MW_MIN || args->ints[0] == MW_MAX;
}

/* The gradient is that of the sum of all ranks' outputs. Ranks that tie for an extreme share it.
 * A collective's rule emits exactly one collective, which a rank that has failed relies on. */
static mw_symbol *all_reduce_gradient(mw_builder *b, mw_backward *back, size_t input) {
    const mw_op_args *args = back->args;
    if (args->ints[0] == MW_SUM || args->ints[0] == MW_AVG)
        return EMIT("all_reduce", IN(GRAD), SAME_INTS(args), .over = args->over);
    if (args->ints[0] == MW_PROD)
        return REFUSE(MW_UNSUPPORTED, "a product over ranks has no gradient");
    mw_symbol *wins = OP("eq", SAVED(input), RESULT);
    mw_symbol *both = EMIT("stack", IN(GRAD, wins), INTS(0));
    both = EMIT("all_reduce", IN(both), INTS(MW_SUM), .over = args->over);
    mw_symbol *winners = EMIT("select", IN(both), INTS(0, 1));
    return OP("mul", OP("div", EMIT("select", IN(both), INTS(0, 0)), winners), wins);
}

static mw_status infer_put(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)results;
    const mw_layout *self = &ARG(0)->layout;
    size_t element = mw_dtype_size(self->dtype);
    int64_t start = args->ints[0];
    if (!mw_layout_is_dense(self))
        return MW_FAIL(err, MW_WRONG_SHAPE, "self must be contiguous");
    if (args->data.size % element || start < 0 ||
        (int64_t)(args->data.size / element) > mw_layout_count(self) - start)
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "%zu bytes from element %" PRId64 " on are not whole elements of self",
                       args->data.size, start);
    for (size_t i = 0; self->dtype == MW_BOOL8 && i < args->data.size; i++)
        if (args->data.data[i] > 1)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "a bool is 0 or 1, not %d",
                           args->data.data[i]);
    return MW_OK;
}

static mw_status infer_rank(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)args;
    return mw_layout_init(results, MW_INT64, 0, NULL, err);
}

static mw_status infer_get_state(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)args;
    return mw_layout_init(results, MW_INT64, 1, &(int64_t){2}, err);
}

static mw_status infer_set_state(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)results;
    if (DTYPE(ARG(0)) != MW_INT64)
        return MW_FAIL(err, MW_WRONG_DTYPE, "a state is int64[2]");
    if (DIMS(ARG(0)) != 1 || SIZE(ARG(0), 0) != 2)
        return MW_FAIL(err, MW_WRONG_SHAPE, "a state is int64[2]");
    return MW_OK;
}

static mw_status infer_requires_grad(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)results;
    if (args->ints[0] && !mw_dtype_in(DTYPE(ARG(0)), MW_FLOATING))
        return MW_FAIL(err, MW_WRONG_DTYPE, "only a floating-point tensor can have a gradient");
    return MW_OK;
}

static size_t count_gradients(const mw_op_args *args) {
    uint64_t outputs = (uint64_t)args->ints[0];
    return outputs <= args->input_count / 2 ? args->input_count - 2 * outputs : 0;
}

static mw_status check_output(const mw_symbol *output, const mw_symbol *grad, size_t i,
                              mw_error *err) {
    if (!grad && mw_layout_count(&output->layout) != 1)
        return MW_FAIL(err, MW_WRONG_SHAPE, "output %zu is not one element, so it needs a gradient",
                       i);
    if (grad && !mw_layouts_have_same_sizes(&output->layout, &grad->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "output %zu and its gradient have different sizes", i);
    return MW_OK;
}

static mw_status infer_grad(const mw_op_args *args, mw_layout *results, mw_error *err) {
    size_t outputs = (size_t)args->ints[0];
    size_t inputs = count_gradients(args);
    if (!outputs || !inputs)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "it needs outputs, their gradients, and inputs");
    for (size_t i = 0; i < args->input_count; i++) {
        if (!ARG(i) && (i < outputs || i >= 2 * outputs))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "an output or an input is missing");
        if (ARG(i) && !mw_dtype_in(DTYPE(ARG(i)), MW_FLOATING))
            return MW_FAIL(err, MW_WRONG_DTYPE, "it takes floating-point tensors");
    }
    for (size_t i = 0; i < outputs; i++)
        MW_TRY(check_output(ARG(i), ARG(outputs + i), i, err));
    for (size_t i = 0; i < inputs; i++)
        results[i] = mw_layout_dense(&ARG(2 * outputs + i)->layout);
    return args->ints[2] ? check_reduction(args->ints[2], MW_FLOAT32, err) : MW_OK;
}

/* clang-format off */
#define ENGINE .op_class = MW_CLASS_CONTROL, .kind = MW_OP_ENGINE, .no_gradient = true
#define ACTION ENGINE, .no_result = true

const mw_op mw_control_ops[] = {
    {"all_reduce", "Combines the shards of the ranks that differ only in `over`", MW_CLASS_MESH,
     MW_OP_COLLECTIVE, .inputs = {"self"}, .ints = {"reduction"}, .meshwise = true,
     .dense = FIRST, .infer = infer_all_reduce, .in_place = true, .gradient = all_reduce_gradient,
     .saves = {FIRST | OUTPUT}, .saves_if = picks_an_extreme},
    {"rank", "This rank's index among those that differ only in `over`, as an int64", MW_CLASS_MESH,
     MW_OP_ENGINE, .meshwise = true, .infer = infer_rank, .no_gradient = true},
    {"put", "Writes data into a contiguous tensor, from element start on", ACTION,
     .inputs = {"self"}, .mutated = FIRST, .ints = {"start"}, .takes_data = true,
     .infer = infer_put},
    {"manual_seed", "Seeds the generator", ACTION, .ints = {"seed"}},
    {"get_rng_state", "The generator's seed and its number of draws, as int64[2]", ENGINE,
     .infer = infer_get_state},
    {"set_rng_state", "Sets the generator to such a state", ACTION, .inputs = {"state"},
     .dense = FIRST, .infer = infer_set_state},
    {"requires_grad_", "Makes self a leaf that gradients can be asked for, or no longer one", ACTION,
     .inputs = {"self"}, .ints = {"requires_grad"}, .infer = infer_requires_grad},
    {"grad", "Takes outputs, a gradient for each, and inputs; gives each input's gradient", ENGINE,
     .tensors = "tensors", .optional = EVERY, .ints = {"outputs", "retain_graph", "reduction"},
     .meshwise = true, .infer = infer_grad, .count_results = count_gradients},
    {0},
};
/* clang-format on */
