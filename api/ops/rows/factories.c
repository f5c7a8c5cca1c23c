/* Tensors made from numbers, and from the generator. */
#include "api/ops/rows/rows.h"

#include <float.h>

static const struct {
    double least, most;
} ranges[] = {
    [MW_FLOAT32] = {-FLT_MAX, FLT_MAX},  [MW_FLOAT64] = {-DBL_MAX, DBL_MAX},
    [MW_FLOAT16] = {-65504, 65504},      [MW_BFLOAT16] = {-0x1.fep127, 0x1.fep127},
    [MW_INT32] = {INT32_MIN, INT32_MAX}, [MW_INT64] = {-0x1p63, 0x1p63},
    [MW_UINT8] = {0, UINT8_MAX},         [MW_BOOL8] = {0, 1},
};

static bool is_in_range(double value, mw_dtype dtype) {
    return value >= ranges[dtype].least && value <= ranges[dtype].most;
}

mw_status mw_check_fits(const mw_symbol *number, mw_dtype dtype, mw_error *err) {
    double value = mw_symbol_real(number);
    /* As in PyTorch, a negative integer wraps round in a uint8. */
    bool wraps = dtype == MW_UINT8 && DTYPE(number) == MW_INT64 && is_in_range(-value, dtype);
    if (is_in_range(value, dtype) || wraps || dtype == MW_BOOL8 ||
        (!isfinite(value) && mw_dtype_in(dtype, MW_FLOATING)))
        return MW_OK;
    return MW_FAIL(err, MW_INVALID_ARGUMENT, "%g does not fit in %s", value, mw_dtype_name(dtype));
}

/* The dtype is the first attribute, and the sizes are the list. */
static mw_status infer_sizes(const mw_op_args *args, mw_layout *results, mw_error *err) {
    size_t named = args->op->int_count;
    return mw_layout_init(results, args->ints[0], args->int_count - named, args->ints + named, err);
}

static mw_status check_numbers(const mw_op_args *args, mw_error *err) {
    for (size_t i = 0; i < args->input_count; i++)
        if (!ARG(i)->is_number)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s must be a number", args->op->inputs[i]);
    return MW_OK;
}

static mw_status infer_full(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(check_numbers(args, err));
    MW_TRY(infer_sizes(args, results, err));
    return mw_check_fits(ARG(0), results->dtype, err);
}

/* Integers are counted exactly, however large they are. */
static double count_steps(const mw_op_args *args, bool integers) {
    if (!integers)
        return ceil((mw_symbol_real(ARG(1)) - mw_symbol_real(ARG(0))) / mw_symbol_real(ARG(2)));
    __extension__ __int128 span = (__int128)ARG(1)->number.integer - ARG(0)->number.integer;
    int64_t step = ARG(2)->number.integer;
    if (span && (span < 0) != (step < 0))
        return -1;
    __extension__ __int128 steps = span / step + (span % step != 0);
    return (double)steps;
}

static mw_status infer_arange(const mw_op_args *args, mw_layout *results, mw_error *err) {
    bool integers = true;
    MW_TRY(check_numbers(args, err));
    MW_TRY(mw_layout_init(results, args->ints[0], 0, NULL, err));
    for (size_t i = 0; i < args->input_count; i++)
        integers &= DTYPE(ARG(i)) != MW_FLOAT64;
    if (results->dtype == MW_BOOL8 || (!integers && !mw_dtype_in(results->dtype, MW_FLOATING)))
        return MW_FAIL(err, MW_WRONG_DTYPE, "%s cannot count in %s", mw_dtype_name(results->dtype),
                       integers ? "integers" : "reals");
    if (mw_symbol_real(ARG(2)) == 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the step is 0");
    double count = count_steps(args, integers);
    if (!(count >= 0) || (signbit(count) && mw_symbol_real(ARG(0)) != mw_symbol_real(ARG(1))))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the step does not lead from start to end");
    int64_t size = count > (double)MW_ELEMENTS_MAX ? INT64_MAX : (int64_t)count;
    return mw_layout_init(results, results->dtype, 1, &size, err);
}

static mw_status infer_random(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(infer_sizes(args, results, err));
    if (!mw_dtype_in(results->dtype, MW_FLOATING))
        return MW_FAIL(err, MW_WRONG_DTYPE, "the dtype must be floating-point");
    for (size_t i = 0; i < args->float_count; i++)
        if (!is_in_range(args->floats[i], results->dtype))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%g is not a finite %s", args->floats[i],
                           mw_dtype_name(results->dtype));
    return MW_OK;
}

static mw_status infer_uniform(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (args->floats[0] > args->floats[1])
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "low is %g, above high, which is %g",
                       args->floats[0], args->floats[1]);
    return infer_random(args, results, err);
}

static mw_status infer_normal(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (args->floats[1] < 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "std is %g, below 0", args->floats[1]);
    return infer_random(args, results, err);
}

static mw_status infer_randint(const mw_op_args *args, mw_layout *results, mw_error *err) {
    int64_t low = args->ints[1];
    int64_t high = args->ints[2];
    MW_TRY(infer_sizes(args, results, err));
    if (low >= high)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "low is %" PRId64 ", not below high", low);
    if (!is_in_range((double)low, results->dtype) ||
        !is_in_range((double)(high - 1), results->dtype))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%" PRId64 " to %" PRId64 " do not fit in %s", low,
                       high - 1, mw_dtype_name(results->dtype));
    return MW_OK;
}

static mw_symbol *dropout(mw_builder *b, const mw_op_args *args) {
    double chance = args->floats[0];
    int64_t ints[1 + MW_ARRAY_DIMS_MAX] = {MW_FLOAT32};
    if (!(chance >= 0 && chance <= 1))
        return REFUSE(MW_INVALID_ARGUMENT, "the probability %g is not between 0 and 1", chance);
    if (chance == 0 || !args->ints[0])
        return ARG(0);
    memcpy(ints + 1, ARG(0)->layout.sizes, DIMS(ARG(0)) * sizeof *ints);
    mw_symbol *lot = EMIT("uniform", .ints = ints, .int_count = 1 + DIMS(ARG(0)), FLOATS(0, 1));
    mw_symbol *kept = OP("mul", ARG(0), OP("ge", lot, REAL(chance)));
    return chance == 1 ? kept : OP("mul", kept, REAL(1 / (1 - chance)));
}

DECOMPOSITION(zeros, EMIT("full", IN(INTEGER(0)), SAME_INTS(args)))
DECOMPOSITION(ones, EMIT("full", IN(INTEGER(1)), SAME_INTS(args)))
DECOMPOSITION(zeros_like, mw_emit_full(b, &ARG(0)->layout, 0))
DECOMPOSITION(ones_like, mw_emit_full(b, &ARG(0)->layout, 1))

/* clang-format off */
#define FACTORY .op_class = MW_CLASS_FACTORY, .no_gradient = true
#define SIZED FACTORY, .ints = {"dtype"}, .list = "sizes"

const mw_op mw_factory_ops[] = {
    {"full", "Every element is the number value", SIZED, .inputs = {"value"}, .numbers = FIRST,
     .infer = infer_full, .sharding = mw_shard_factory},
    {"zeros", "Every element is 0", SIZED, .decompose = zeros, .sharding = mw_shard_factory},
    {"ones", "Every element is 1", SIZED, .decompose = ones, .sharding = mw_shard_factory},
    {"zeros_like", "zeros, with the dtype and sizes of self", FACTORY, .inputs = {"self"},
     .decompose = zeros_like, .sharding = mw_shard_like},
    {"ones_like", "ones, with the dtype and sizes of self", FACTORY, .inputs = {"self"},
     .decompose = ones_like, .sharding = mw_shard_like},
    {"arange", "The numbers from start, by step, up to but not with end", FACTORY,
     .inputs = {"start", "end", "step"}, .numbers = EVERY, .ints = {"dtype"},
     .infer = infer_arange, .sharding = mw_shard_factory},
    {"uniform", "Random reals from low, up to but not with high", SIZED, .floats = {"low", "high"},
     .infer = infer_uniform, .random = true, .sharding = mw_shard_factory},
    {"normal", "Random reals from a normal distribution", SIZED, .floats = {"mean", "std"},
     .infer = infer_normal, .random = true, .sharding = mw_shard_factory},
    {"randint", "Random integers from low, up to but not with high", FACTORY,
     .ints = {"dtype", "low", "high"}, .list = "sizes", .infer = infer_randint, .random = true,
     .sharding = mw_shard_factory},
    {"dropout", "If train is set, 0 with the probability p, and else self / (1 - p)",
     MW_CLASS_POINTWISE, .inputs = {"self"}, .ints = {"train"}, .floats = {"p"},
     .dtypes = MW_FLOATING, .decompose = dropout, .in_place = true, .random = true,
     .sharding = mw_shard_linear},
    {0},
};
/* clang-format on */
