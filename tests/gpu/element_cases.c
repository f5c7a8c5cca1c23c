/* References for the operations that work element by element. */
#include "gpu/kernels/philox.h"
#include "reference.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define ROUNDING 1e-6

static extent broadcast(extent a, extent b) {
    extent both = a.dims > b.dims ? a : b;
    extent other = a.dims > b.dims ? b : a;
    for (int dim = 0; dim < other.dims; dim++)
        if (other.sizes[dim] != 1)
            both.sizes[both.dims - other.dims + dim] = other.sizes[dim];
    return both;
}

static reference *combine(trial *t, mw_dtype dtype, const reference *a, const reference *b,
                          double (*function)(double, double)) {
    reference *out = reference_create(t, dtype, broadcast(a->shape, b->shape));
    for (int64_t i = 0; i < out->count; i++) {
        point at = point_of(out->shape, i);
        out->values[i] =
            function(*element_at(a, out->shape.dims, at), *element_at(b, out->shape.dims, at));
    }
    return out;
}

static void binary(trial *t, mw_dtype from, mw_dtype to, double (*function)(double, double)) {
    extent whole = draw_extent(t, 0, 5);
    reference *a = draw_tensor(t, from, draw_part_of(t, whole));
    reference *b = draw_tensor(t, from, draw_part_of(t, whole));
    expect(t, mw_apply(t->scope, t->op, MW_INPUTS(2, a->tensor, b->tensor)),
           combine(t, to, a, b, function), ROUNDING);
}

#define ARITHMETIC(name, operator)                                                                 \
    static double name(double a, double b) {                                                       \
        return a operator b;                                                                       \
    }                                                                                              \
    static void name##_case(trial *t) {                                                            \
        binary(t, MW_FLOAT32, MW_FLOAT32, name);                                                   \
    }

ARITHMETIC(add, +)
ARITHMETIC(subtract, -)
ARITHMETIC(multiply, *)
ARITHMETIC(divide, /)

static double equal(double a, double b) {
    return a == b;
}

static void eq_case(trial *t) {
    binary(t, draw_dtype(t), MW_BOOL8, equal);
}

static double pass_above_two(double grad, double self) {
    return self > 2 || isnan(self) ? grad : 0;
}

static void threshold_backward_case(trial *t) {
    extent whole = draw_extent(t, 0, 4);
    reference *grad = draw_tensor(t, MW_FLOAT32, draw_part_of(t, whole));
    reference *self = draw_tensor(t, MW_FLOAT32, whole);
    expect(t, mw_apply(t->scope, t->op, MW_INPUTS(2, grad->tensor, self->tensor), MW_FLOATS(1, 2)),
           combine(t, MW_FLOAT32, grad, self, pass_above_two), 0);
}

static void unary(trial *t, double (*function)(double)) {
    reference *self = draw_tensor(t, MW_FLOAT32, draw_extent(t, 0, 5));
    for (int64_t i = 0; i < self->count; i++)
        self->values[i] = function(self->values[i]);
    expect(t, mw_apply(t->scope, t->op, MW_INPUTS(1, self->tensor)), self, ROUNDING);
}

static double relu(double x) {
    return isnan(x) ? x : fmax(x, 0);
}

static void relu_case(trial *t) {
    unary(t, relu);
}

static void exp_case(trial *t) {
    unary(t, exp);
}

static void log_case(trial *t) {
    unary(t, log);
}

static double convert(double value, mw_dtype dtype) {
    if (dtype == MW_FLOAT32)
        return (float)value;
    if (dtype == MW_BOOL8)
        return value != 0;
    return dtype == MW_INT64 ? trunc(value) : fmod(fmod(trunc(value), 256) + 256, 256);
}

static void to_case(trial *t) {
    mw_dtype dtype = draw_dtype(t);
    t->specials &= dtype == MW_FLOAT32 || dtype == MW_BOOL8;
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 0, 4));
    self->dtype = dtype;
    for (int64_t i = 0; i < self->count; i++)
        self->values[i] = convert(self->values[i], dtype);
    expect(t, mw_to(t->scope, self->tensor, dtype), self, 0);
}

static void copy_case(trial *t) {
    t->specials = false;
    reference *self = draw_tensor(t, draw_dtype(t), draw_extent(t, 0, 4));
    reference *source = draw_tensor(t, draw_dtype(t), draw_part_of(t, self->shape));
    for (int64_t i = 0; i < self->count; i++)
        self->values[i] =
            convert(*element_at(source, self->shape.dims, point_of(self->shape, i)), self->dtype);
    expect(t, mw_copy_(t->scope, self->tensor, source->tensor), self, 0);
}

static void add_in_place_case(trial *t) {
    reference *self = draw_tensor(t, MW_FLOAT32, draw_extent(t, 0, 4));
    reference *other = draw_tensor(t, MW_FLOAT32, draw_part_of(t, self->shape));
    if (draw_integer(t, 0, 4) == 0)
        other = self;
    expect(t, mw_add_(t->scope, self->tensor, other->tensor),
           combine(t, MW_FLOAT32, self, other, add), ROUNDING);
}

static void sgd_step_case(trial *t) {
    extent shape = draw_extent(t, 0, 4);
    reference *param = draw_tensor(t, MW_FLOAT32, shape);
    reference *velocity = draw_tensor(t, MW_FLOAT32, shape);
    reference *grad = draw_tensor(t, MW_FLOAT32, shape);
    for (int64_t i = 0; i < param->count; i++) {
        velocity->values[i] = 0.9 * velocity->values[i] + grad->values[i];
        param->values[i] -= 0.05 * velocity->values[i];
    }
    mw_sgd_step_(t->scope, param->tensor, velocity->tensor, grad->tensor, 0.05, 0.9);
    expect(t, param->tensor, param, ROUNDING);
    expect(t, velocity->tensor, velocity, ROUNDING);
    expect(t, grad->tensor, grad, 0);
}

static mw_tensor *make(trial *t, const char *op, const reference *like, const double *floats,
                       size_t float_count) {
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {like->dtype};
    memcpy(ints + 1, like->shape.sizes, sizeof like->shape.sizes);
    return mw_apply(t->scope, op, .ints = ints, .int_count = 1 + (size_t)like->shape.dims,
                    .floats = floats, .float_count = float_count);
}

static void full_case(trial *t) {
    reference *out = reference_create(t, draw_dtype(t), draw_extent(t, 0, 5));
    double value = (double)draw_integer(t, 0, 20) / 2;
    for (int64_t i = 0; i < out->count; i++)
        out->values[i] = convert(value, out->dtype);
    expect(t, make(t, "full", out, &value, 1), out, 0);
}

/* Philox itself is checked against its published vectors, in the unit tests. */
static void expect_draws(trial *t, const char *op, double (*value)(mw_philox_words)) {
    static const double parameters[] = {-1.5, 2.5};
    int64_t seed = draw_integer(t, -(INT64_C(1) << 45), INT64_C(1) << 45);
    mw_manual_seed(t->scope, seed);
    for (uint32_t draw = 0; draw < 2; draw++) {
        reference *out = reference_create(t, MW_FLOAT32, draw_extent(t, 0, 3));
        for (uint32_t i = 0; i < out->count; i++)
            out->values[i] = value(mw_philox((mw_philox_words){i, 0, draw, 0}, (uint64_t)seed));
        expect(t, make(t, op, out, parameters, 2), out, strcmp(op, "uniform") == 0 ? 0 : 1e-7);
    }
}

static double uniform(mw_philox_words bits) {
    return (float)(ldexp(floor(bits.a / 256.0), -24) * 4 - 1.5);
}

static double normal(mw_philox_words bits) {
    return 2.5 * sqrt(-2 * log(ldexp(bits.a + 1.0, -32))) * cos(ldexp(bits.b, -31) * M_PI) - 1.5;
}

static void uniform_case(trial *t) {
    expect_draws(t, "uniform", uniform);
}

static void normal_case(trial *t) {
    expect_draws(t, "normal", normal);
}

const conformance_case element_cases[] = {
    {"add", add_case},
    {"add_", add_in_place_case},
    {"copy_", copy_case},
    {"div", divide_case},
    {"eq", eq_case},
    {"exp", exp_case},
    {"full", full_case},
    {"log", log_case},
    {"manual_seed", uniform_case},
    {"mul", multiply_case},
    {"normal", normal_case},
    {"relu", relu_case},
    {"sgd_step_", sgd_step_case},
    {"sub", subtract_case},
    {"threshold_backward", threshold_backward_case},
    {"to", to_case},
    {"uniform", uniform_case},
    {0},
};
