/* Element by element, with several operands: arithmetic, comparison, logic and choice. */
#include "api/ops/rows/rows.h"

mw_status mw_infer_pointwise(const mw_op_args *args, mw_layout *results, mw_error *err) {
    mw_layout whole = ARG(0)->layout;
    for (size_t i = 1; i < args->input_count; i++)
        MW_TRY(mw_layout_broadcast(&whole, &ARG(i)->layout, err));
    return mw_layout_init(results, mw_op_dtype(args), whole.dims, whole.sizes, err);
}

static mw_status infer_comparison(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(mw_infer_pointwise(args, results, err));
    results->dtype = MW_BOOL8;
    return MW_OK;
}

static mw_status infer_sub(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (DTYPE(ARG(0)) == MW_BOOL8 || DTYPE(ARG(1)) == MW_BOOL8)
        return MW_FAIL(err, MW_WRONG_DTYPE, "it takes no bool: use logical_xor or logical_not");
    return mw_infer_pointwise(args, results, err);
}

/* For what may give a number as it is, which must not overflow. */
static mw_status infer_choice(const mw_op_args *args, mw_layout *results, mw_error *err) {
    MW_TRY(mw_infer_pointwise(args, results, err));
    for (size_t i = 0; i < args->input_count; i++)
        if (ARG(i)->is_number)
            MW_TRY(mw_check_fits(ARG(i), results->dtype, err));
    return MW_OK;
}

static mw_status infer_where(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (DTYPE(ARG(0)) != MW_BOOL8)
        return MW_FAIL(err, MW_WRONG_DTYPE, "the condition must be bool");
    /* As in PyTorch, a mask's -1e9 becomes -infinity in float16. */
    bool halves = mw_dtype_in(mw_op_dtype(args), MW_HALVES);
    return (halves ? mw_infer_pointwise : infer_choice)(args, results, err);
}

static mw_status infer_copy(const mw_op_args *args, mw_layout *results, mw_error *err) {
    if (!mw_layout_broadcasts_to(&ARG(1)->layout, &ARG(0)->layout))
        return MW_FAIL(err, MW_WRONG_SHAPE, "src does not broadcast to self");
    if (ARG(1)->is_number)
        MW_TRY(mw_check_fits(ARG(1), DTYPE(ARG(0)), err));
    return mw_infer_like_first(args, results, err);
}

mw_symbol *mw_pass_gradient(mw_builder *b, mw_backward *back, size_t input) {
    (void)b;
    (void)input;
    return GRAD;
}

mw_symbol *mw_zero_gradient(mw_builder *b, mw_backward *back, size_t input) {
    return mw_emit_repeated(b, &SAVED(input)->layout, 0);
}

#define ONLY_IF(condition, x) OP("where", condition, x, INTEGER(0))
#define UNLESS(condition, x) OP("where", condition, INTEGER(0), x)

GRADIENT(sub_gradient, input ? OP("neg", GRAD) : GRAD)
GRADIENT(mul_gradient, OP("mul", GRAD, SAVED(1 - input)))
GRADIENT(copy_gradient, input ? GRAD : mw_zero_gradient(b, back, input))
GRADIENT(where_gradient, input == 1 ? ONLY_IF(SAVED(0), GRAD) : UNLESS(SAVED(0), GRAD))
GRADIENT(remainder_gradient,
         input ? OP("mul", OP("neg", GRAD), OP("floor_divide", SAVED(0), SAVED(1))) : GRAD)

static mw_symbol *div_gradient(mw_builder *b, mw_backward *back, size_t input) {
    if (input == 0)
        return OP("div", GRAD, SAVED(1));
    return OP("mul", OP("neg", GRAD), OP("div", OP("div", SAVED(0), SAVED(1)), SAVED(1)));
}

/* Where the formula would give 0 x infinity, the gradient is taken to be 0. */
static mw_symbol *pow_gradient(mw_builder *b, mw_backward *back, size_t input) {
    mw_dtype dtype = mw_dtype_promote(DTYPE(GRAD), MW_FLOAT32);
    mw_symbol *base = mw_emit_to(b, SAVED(0), dtype);
    mw_symbol *power = mw_emit_to(b, SAVED(1), dtype);
    if (input == 0) {
        mw_symbol *slope = OP("mul", power, OP("_pow", base, OP("sub", power, INTEGER(1))));
        return UNLESS(OP("eq", power, INTEGER(0)), OP("mul", GRAD, slope));
    }
    mw_symbol *flat = OP("bitwise_and", OP("eq", base, INTEGER(0)), OP("ge", power, INTEGER(0)));
    return OP("mul", GRAD, UNLESS(flat, OP("mul", RESULT, OP("log", base))));
}

/* Equals share the gradient. */
static mw_symbol *share_unless(mw_builder *b, mw_backward *back, size_t input, const char *loses) {
    mw_symbol *tied = OP("eq", SAVED(0), SAVED(1));
    mw_symbol *share = OP("where", tied, OP("mul", GRAD, REAL(0.5)), GRAD);
    return UNLESS(OP(loses, SAVED(input), SAVED(1 - input)), share);
}

GRADIENT(maximum_gradient, share_unless(b, back, input, "lt"))
GRADIENT(minimum_gradient, share_unless(b, back, input, "gt"))

/* As in PyTorch, an element that is on a bound has no gradient if that is a number. */
GRADIENT(clamp_min_gradient, SAVED(1)->is_number ? ONLY_IF(OP("gt", SAVED(0), SAVED(1)), GRAD)
                                                 : maximum_gradient(b, back, input))
GRADIENT(clamp_max_gradient, SAVED(1)->is_number ? ONLY_IF(OP("lt", SAVED(0), SAVED(1)), GRAD)
                                                 : minimum_gradient(b, back, input))

/* The usual powers have cheaper ways. */
static mw_symbol *power(mw_builder *b, const mw_op_args *args) {
    double exponent = ARG(1)->is_number ? mw_symbol_real(ARG(1)) : NAN;
    mw_dtype dtype = mw_op_dtype(args);
    if (exponent < 0 && mw_dtype_in(dtype, MW_INTEGRAL))
        return REFUSE(MW_INVALID_ARGUMENT, "an integer cannot be raised to a negative power");
    if (ARG(1)->is_number && mw_dtype_in(dtype, MW_INTEGRAL))
        CHECK(mw_check_fits(ARG(1), dtype, b->err));
    if (exponent != 2 && exponent != 3 && fabs(exponent) != 0.5)
        return OP("_pow", ARG(0), ARG(1));
    mw_symbol *x = mw_emit_to(b, ARG(0), dtype);
    if (exponent < 1)
        return OP(exponent > 0 ? "sqrt" : "rsqrt", x);
    return exponent == 2 ? OP("mul", x, x) : OP("mul", OP("mul", x, x), x);
}

static mw_symbol *clamp(mw_builder *b, const mw_op_args *args) {
    if (!ARG(1) && !ARG(2))
        return REFUSE(MW_INVALID_ARGUMENT, "it needs min, max or both");
    mw_symbol *x = mw_emit_to(b, ARG(0), mw_op_dtype(args));
    x = ARG(1) ? OP("clamp_min", x, ARG(1)) : x;
    return ARG(2) ? OP("clamp_max", x, ARG(2)) : x;
}

static mw_symbol *masked_fill(mw_builder *b, const mw_op_args *args) {
    if (DIMS(ARG(2)))
        return REFUSE(MW_WRONG_SHAPE, "value must have no dimensions");
    return OP("where", ARG(1), mw_emit_to(b, ARG(2), DTYPE(ARG(0))), ARG(0));
}

static mw_symbol *fill(mw_builder *b, const mw_op_args *args) {
    if (DIMS(ARG(1)))
        return REFUSE(MW_WRONG_SHAPE, "value must have no dimensions");
    return OP("copy", ARG(0), ARG(1));
}

#define TRUTH(x) mw_emit_to(b, x, MW_BOOL8)

DECOMPOSITION(greater, OP("lt", ARG(1), ARG(0)))
DECOMPOSITION(greater_or_equal, OP("le", ARG(1), ARG(0)))
DECOMPOSITION(logical_and, OP("bitwise_and", TRUTH(ARG(0)), TRUTH(ARG(1))))
DECOMPOSITION(logical_or, OP("bitwise_or", TRUTH(ARG(0)), TRUTH(ARG(1))))
DECOMPOSITION(logical_xor, OP("bitwise_xor", TRUTH(ARG(0)), TRUTH(ARG(1))))

/* clang-format off */
#define POINTWISE .op_class = MW_CLASS_POINTWISE, .in_place = true
#define PAIR POINTWISE, .inputs = {"self", "other"}, .numbers = EVERY, .promoted = EVERY
#define BINARY PAIR, .infer = mw_infer_pointwise
#define COMPARISON PAIR, .infer = infer_comparison, .no_gradient = true
#define BITWISE BINARY, .dtypes = MW_INTEGRAL, .no_gradient = true
#define BOUND(name) POINTWISE, .inputs = {"self", name}, .numbers = SECOND, .promoted = EVERY, \
    .infer = infer_choice, SAVES_BOTH
#define SAVES_BOTH .saves = {FIRST | SECOND, FIRST | SECOND}

const mw_op mw_arithmetic_ops[] = {
    {"add", "self + other", BINARY, .gradient = mw_pass_gradient, .sharding = mw_shard_additive},
    {"sub", "self - other", PAIR, .infer = infer_sub, .dtypes = MW_NUMERIC,
     .gradient = sub_gradient, .sharding = mw_shard_additive},
    {"mul", "self x other", BINARY, .gradient = mul_gradient, .saves = {SECOND, FIRST},
     .sharding = mw_shard_bilinear},
    {"div", "self / other", BINARY, .to_floating = true, .gradient = div_gradient,
     .saves = {SECOND, FIRST | SECOND}, .sharding = mw_shard_linear},
    {"floor_divide", "self / other, rounded down; 0 for an integer divided by 0", BINARY,
     .dtypes = MW_NUMERIC, .gradient = mw_zero_gradient},
    {"remainder", "What floor_divide leaves, with the sign of other; 0 for an integer divided by 0",
     BINARY, .dtypes = MW_NUMERIC, .gradient = remainder_gradient, .saves = {0, FIRST | SECOND}},
    {"pow", "self to the power of other", PAIR, .decompose = power},
    {"_pow", "pow, for any exponent", BINARY, .dtypes = MW_NUMERIC, .gradient = pow_gradient,
     .saves = {FIRST | SECOND, FIRST | SECOND | OUTPUT}},
    {"maximum", "The greater, or NaN", BINARY, .gradient = maximum_gradient, SAVES_BOTH},
    {"minimum", "The lesser, or NaN", BINARY, .gradient = minimum_gradient, SAVES_BOTH},

    {"eq", "self == other", COMPARISON},
    {"ne", "self != other", COMPARISON},
    {"lt", "self < other", COMPARISON},
    {"le", "self <= other", COMPARISON},
    {"gt", "self > other", PAIR, .decompose = greater},
    {"ge", "self >= other", PAIR, .decompose = greater_or_equal},

    {"bitwise_and", "The bits that both have", BITWISE},
    {"bitwise_or", "The bits that either has", BITWISE},
    {"bitwise_xor", "The bits that just one has", BITWISE},
    {"logical_and", "Whether neither is 0", PAIR, .decompose = logical_and},
    {"logical_or", "Whether either is not 0", PAIR, .decompose = logical_or},
    {"logical_xor", "Whether just one is 0", PAIR, .decompose = logical_xor},

    {"where", "self where the condition holds, and other elsewhere", MW_CLASS_POINTWISE,
     .inputs = {"condition", "self", "other"}, .numbers = SECOND | THIRD,
     .promoted = SECOND | THIRD, .infer = infer_where, .gradient = where_gradient,
     .saves = {0, FIRST, FIRST}},
    {"masked_fill", "value where the mask holds, and self elsewhere", POINTWISE,
     .inputs = {"self", "mask", "value"}, .numbers = THIRD, .decompose = masked_fill},
    {"clamp", "self, kept between min and max", POINTWISE, .inputs = {"self", "min", "max"},
     .optional = SECOND | THIRD, .numbers = SECOND | THIRD, .promoted = EVERY, .decompose = clamp},
    {"clamp_min", "self, and at least min", BOUND("min"), .gradient = clamp_min_gradient},
    {"clamp_max", "self, and at most max", BOUND("max"), .gradient = clamp_max_gradient},
    {"copy", "src, with the dtype and sizes of self", POINTWISE, .inputs = {"self", "src"},
     .numbers = SECOND, .infer = infer_copy, .gradient = copy_gradient,
     .sharding = mw_shard_additive},
    {"fill", "value, with the dtype and sizes of self", POINTWISE, .inputs = {"self", "value"},
     .numbers = SECOND, .decompose = fill},
    {0},
};
/* clang-format on */
