/* References for reductions, softmax and products. */
#include "reference.h"

#include <math.h>
#include <string.h>

#define ROUNDING 2e-6

/* The shape with the dimensions in `reduced` set to 1, or taken out. */
static extent reduce_shape(extent shape, unsigned reduced, bool keep) {
    extent out = {0};
    for (int dim = 0; dim < shape.dims; dim++)
        if (keep || !(reduced >> dim & 1))
            out.sizes[out.dims++] = reduced >> dim & 1 ? 1 : shape.sizes[dim];
    return out;
}

static void sum_case(trial *t) {
    reference *self = draw_tensor(t, MW_FLOAT32, draw_extent(t, 0, 5));
    extent shape = self->shape;
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {draw_integer(t, 0, 1)};
    size_t int_count = 1;
    unsigned reduced = (unsigned)draw_integer(t, 0, (1 << shape.dims) - 1);
    for (int dim = shape.dims; dim-- > 0;)
        if (reduced >> dim & 1)
            ints[int_count++] = draw_name_of_dim(t, shape, dim);
    reduced = reduced ? reduced : ~0U;
    reference *out = reference_create(t, MW_FLOAT32, reduce_shape(shape, reduced, true));
    for (int64_t i = 0; i < self->count; i++)
        *element_at(out, shape.dims, point_of(shape, i)) += self->values[i];
    for (int64_t i = 0; i < out->count && strcmp(t->op, "mean") == 0; i++)
        out->values[i] /= (double)self->count / (double)out->count;
    out->shape = reduce_shape(shape, reduced, ints[0]);
    expect(
        t,
        mw_apply(t->scope, t->op, MW_INPUTS(1, self->tensor), .ints = ints, .int_count = int_count),
        out, ROUNDING);
}

static int draw_dim(trial *t, extent shape) {
    return shape.dims ? (int)draw_integer(t, 0, shape.dims - 1) : 0;
}

static void argmax_case(trial *t) {
    extent shape = draw_extent(t, 0, 4);
    int dim = draw_dim(t, shape);
    shape.sizes[dim] += !shape.sizes[dim];
    reference *self = draw_tensor(t, MW_FLOAT32, shape);
    reference *out = reference_create(t, MW_INT64, reduce_shape(shape, 1U << dim, true));
    for (int64_t i = 0; i < self->count; i++) {
        point at = point_of(shape, i);
        point leader = at;
        double *index = element_at(out, shape.dims, at);
        leader.at[dim] = (int64_t)*index;
        double best = *element_at(self, shape.dims, leader);
        if (!isnan(best) && (isnan(self->values[i]) || self->values[i] > best))
            *index = (double)at.at[dim];
    }
    bool keep = draw_integer(t, 0, 1);
    int64_t name = draw_name_of_dim(t, shape, dim);
    out->shape = reduce_shape(shape, 1U << dim, keep);
    expect(t, mw_apply(t->scope, t->op, MW_INPUTS(1, self->tensor), MW_INTS(keep, name)), out, 0);
}

/* Some are so large that their exponentials overflow a float32, though not a float64. */
static reference *draw_logits(trial *t, extent shape) {
    reference *logits = draw_values(t, MW_FLOAT32, shape);
    float shift = (float)draw_integer(t, -1, 1) * 300;
    for (int64_t i = 0; i < logits->count; i++)
        logits->values[i] = (float)(logits->values[i] + shift);
    return upload(t, logits);
}

static reference *log_softmax(trial *t, const reference *self, int dim) {
    extent shape = self->shape;
    reference *sums = reference_create(t, MW_FLOAT32, reduce_shape(shape, 1U << dim, true));
    reference *out = reference_create(t, MW_FLOAT32, shape);
    for (int64_t i = 0; i < self->count; i++)
        *element_at(sums, shape.dims, point_of(shape, i)) += exp(self->values[i]);
    for (int64_t i = 0; i < self->count; i++) {
        double sum = *element_at(sums, shape.dims, point_of(shape, i));
        out->values[i] = isinf(sum) ? NAN : self->values[i] - log(sum);
    }
    return out;
}

static void log_softmax_case(trial *t) {
    reference *self = draw_logits(t, draw_extent(t, 0, 4));
    int dim = draw_dim(t, self->shape);
    expect(t, mw_log_softmax(t->scope, self->tensor, draw_name_of_dim(t, self->shape, dim)),
           log_softmax(t, self, dim), ROUNDING);
}

static reference *draw_targets(trial *t, extent logits) {
    reference *target = reference_create(t, MW_INT64, (extent){1, {logits.sizes[0]}});
    for (int64_t row = 0; row < target->count; row++)
        target->values[row] = logits.sizes[1] && draw_integer(t, 0, 5)
                                  ? (double)draw_integer(t, 0, logits.sizes[1] - 1)
                                  : -100;
    return upload(t, target);
}

static void cross_entropy_case(trial *t) {
    reference *logits = draw_logits(t, draw_extent(t, 2, 2));
    reference *target = draw_targets(t, logits->shape);
    reference *logs = log_softmax(t, logits, 1);
    reference *out = reference_create(t, MW_FLOAT32, target->shape);
    for (int64_t row = 0; row < out->count; row++)
        if (target->values[row] >= 0)
            out->values[row] = -*element_at(logs, 2, (point){{row, (int64_t)target->values[row]}});
    expect(t, mw_cross_entropy(t->scope, logits->tensor, target->tensor), out, ROUNDING);
    if (!target->count)
        return;
    mw_value *shard;
    target->values[0] = (double)logits->shape.sizes[1];
    mw_tensor *bad = mw_cross_entropy(t->scope, logits->tensor, upload(t, target)->tensor);
    FAILS(MW_INVALID_ARGUMENT, "out of range", mw_tensor_fetch(bad, NULL, &shard, &err));
}

static void cross_entropy_backward_case(trial *t) {
    reference *logits = draw_logits(t, draw_extent(t, 2, 2));
    reference *target = draw_targets(t, logits->shape);
    t->specials = false;
    reference *grad = draw_tensor(t, MW_FLOAT32, draw_part_of(t, target->shape));
    reference *out = log_softmax(t, logits, 1);
    for (int64_t i = 0; i < out->count; i++) {
        point at = point_of(out->shape, i);
        double wanted = target->values[at.at[0]];
        double slope = exp(out->values[i]) - (wanted == (double)at.at[1]);
        out->values[i] = wanted < 0 ? 0 : slope * *element_at(grad, 1, at);
    }
    expect(t, mw_cross_entropy_backward(t->scope, logits->tensor, target->tensor, grad->tensor),
           out, ROUNDING);
}

static void product_case(trial *t) {
    bool linear = strcmp(t->op, "linear") == 0;
    bool biased = linear && draw_integer(t, 0, 3);
    extent shape = draw_extent(t, 2, 2);
    int64_t inner = draw_size(t);
    t->specials = false;
    reference *left = draw_tensor(t, MW_FLOAT32, (extent){2, {shape.sizes[0], inner}});
    reference *right = draw_tensor(t, MW_FLOAT32,
                                   linear ? (extent){2, {shape.sizes[1], inner}}
                                          : (extent){2, {inner, shape.sizes[1]}});
    reference *bias = draw_tensor(t, MW_FLOAT32, draw_part_of(t, shape));
    reference *out = reference_create(t, MW_FLOAT32, shape);
    for (int64_t i = 0; i < out->count; i++) {
        point at = point_of(shape, i);
        out->values[i] = biased ? *element_at(bias, 2, at) : 0;
        for (int64_t k = 0; k < inner; k++)
            out->values[i] +=
                left->values[at.at[0] * inner + k] *
                right->values[linear ? at.at[1] * inner + k : k * shape.sizes[1] + at.at[1]];
    }
    mw_tensor *inputs[] = {left->tensor, right->tensor, bias->tensor};
    /* Tight enough to notice the ten-bit mantissas of TF32. */
    expect(t, mw_apply(t->scope, t->op, .inputs = inputs, .input_count = biased ? 3 : 2), out,
           ROUNDING * (double)(inner + 1));
}

const conformance_case line_cases[] = {
    {"argmax", argmax_case},
    {"cross_entropy", cross_entropy_case},
    {"cross_entropy_backward", cross_entropy_backward_case},
    {"linear", product_case},
    {"log_softmax", log_softmax_case},
    {"matmul", product_case},
    {"mean", sum_case},
    {"sum", sum_case},
    {0},
};
