/* Element by element, with one operand: conversions, functions and activations. */
#include "api/ops/rows/rows.h"

mw_status mw_infer_like_first(const mw_op_args *args, mw_layout *results, mw_error *err) {
    (void)err;
    *results = mw_layout_dense(&ARG(0)->layout);
    return MW_OK;
}

static mw_status infer_conversion(const mw_op_args *args, mw_layout *results, mw_error *err) {
    return mw_layout_init(results, args->ints[0], DIMS(ARG(0)), ARG(0)->layout.sizes, err);
}

#define SCALED(x) OP("mul", GRAD, x)

GRADIENT(abs_gradient, SCALED(OP("sign", SAVED(0))))
GRADIENT(exp_gradient, SCALED(RESULT))
GRADIENT(expm1_gradient, SCALED(OP("add", RESULT, INTEGER(1))))
GRADIENT(log_gradient, OP("div", GRAD, SAVED(0)))
GRADIENT(log1p_gradient, OP("div", GRAD, OP("add", SAVED(0), INTEGER(1))))
GRADIENT(sqrt_gradient, OP("div", GRAD, OP("mul", RESULT, INTEGER(2))))
GRADIENT(rsqrt_gradient, OP("mul", SCALED(REAL(-0.5)), OP("pow", RESULT, INTEGER(3))))
GRADIENT(sin_gradient, SCALED(OP("cos", SAVED(0))))
GRADIENT(cos_gradient, SCALED(OP("neg", OP("sin", SAVED(0)))))
GRADIENT(erf_gradient,
         SCALED(OP("mul", OP("exp", OP("neg", OP("square", SAVED(0)))), REAL(M_2_SQRTPI))))
GRADIENT(tanh_gradient, OP("_tanh_backward", GRAD, RESULT))
GRADIENT(sigmoid_gradient, OP("_sigmoid_backward", GRAD, RESULT))
GRADIENT(relu_gradient, OP("_relu_backward", GRAD, RESULT))
GRADIENT(silu_gradient, OP("_silu_backward", GRAD, SAVED(0)))
GRADIENT(gelu_gradient, OP("_gelu_backward", GRAD, SAVED(0)))
GRADIENT(gelu_tanh_gradient, OP("_gelu_tanh_backward", GRAD, SAVED(0)))

static bool is_floating(const mw_symbol *x) {
    return mw_dtype_in(DTYPE(x), MW_FLOATING);
}

DECOMPOSITION(convert, DTYPE(ARG(0)) == args->ints[0]
                           ? ARG(0)
                           : EMIT("_to_copy", IN(ARG(0)), SAME_INTS(args)))
DECOMPOSITION(negate, OP("mul", ARG(0), INTEGER(-1)))
DECOMPOSITION(square, OP("pow", ARG(0), INTEGER(2)))
DECOMPOSITION(reciprocal, OP("div", INTEGER(1), ARG(0)))
DECOMPOSITION(binary_log, OP("mul", OP("log", ARG(0)), REAL(M_LOG2E)))
DECOMPOSITION(logical_not, OP("eq", ARG(0), BOOLEAN(false)))
DECOMPOSITION(bitwise_not,
              OP("bitwise_xor", ARG(0), DTYPE(ARG(0)) == MW_BOOL8 ? BOOLEAN(true) : INTEGER(-1)))
DECOMPOSITION(is_nan, OP("ne", ARG(0), ARG(0)))
DECOMPOSITION(is_infinite,
              OP("eq", is_floating(ARG(0)) ? OP("abs", ARG(0)) : ARG(0), REAL(INFINITY)))
DECOMPOSITION(is_finite, OP("lt", is_floating(ARG(0)) ? OP("abs", ARG(0)) : ARG(0), REAL(INFINITY)))
DECOMPOSITION(leaky_relu, OP("where", OP("gt", ARG(0), INTEGER(0)), ARG(0),
                             OP("mul", ARG(0), REAL(args->floats[0]))))

static mw_symbol *gelu(mw_builder *b, const mw_op_args *args) {
    if (args->ints[0] != 0 && args->ints[0] != 1)
        return REFUSE(MW_INVALID_ARGUMENT, "approximate is 0 for none or 1 for tanh");
    return OP(args->ints[0] ? "_gelu_tanh" : "_gelu", ARG(0));
}

/* In these two the side that is not chosen is fed 0, or its overflow would reach the gradient. */
static mw_symbol *elu(mw_builder *b, const mw_op_args *args) {
    mw_symbol *low = OP("le", ARG(0), INTEGER(0));
    mw_symbol *curve = OP("expm1", OP("where", low, mw_emit_widened(b, ARG(0)), INTEGER(0)));
    curve = mw_emit_to(b, OP("mul", curve, REAL(args->floats[0])), DTYPE(ARG(0)));
    return OP("where", low, curve, ARG(0));
}

static mw_symbol *softplus(mw_builder *b, const mw_op_args *args) {
    mw_symbol *beta = REAL(args->floats[0]);
    mw_symbol *scaled = OP("mul", mw_emit_widened(b, ARG(0)), beta);
    mw_symbol *straight = OP("gt", scaled, REAL(args->floats[1]));
    mw_symbol *curve = OP("log1p", OP("exp", OP("where", straight, INTEGER(0), scaled)));
    return OP("where", straight, ARG(0), mw_emit_to(b, OP("div", curve, beta), DTYPE(ARG(0))));
}

/* clang-format off */
#define SINGLE .op_class = MW_CLASS_POINTWISE, .inputs = {"self"}
#define UNARY SINGLE, .in_place = true, .promoted = FIRST
#define KERNEL(rule, saved) UNARY, .infer = mw_infer_pointwise, .gradient = (rule), .saves = {saved}
#define FUNCTION(rule, saved) KERNEL(rule, saved), .to_floating = true
#define ROUNDING KERNEL(mw_zero_gradient, 0), .dtypes = MW_NUMERIC
#define ACTIVATION(rule) KERNEL(rule, FIRST), .dtypes = MW_FLOATING
#define BACKWARD(name, saved) "_" name "_backward", "The gradient of " name, MW_CLASS_POINTWISE, \
    .inputs = {"grad", saved}, .promoted = EVERY, .dtypes = MW_FLOATING, .infer = mw_infer_pointwise

const mw_op mw_unary_ops[] = {
    {"clone", "A contiguous copy", SINGLE, .infer = mw_infer_like_first,
     .gradient = mw_pass_gradient, .sharding = mw_shard_copied},
    {"to", "self in another dtype, or a view if it has that one", SINGLE, .ints = {"dtype"},
     .decompose = convert, .sharding = mw_shard_conversion},
    {"_to_copy", "to, but always a copy", SINGLE, .ints = {"dtype"}, .infer = infer_conversion,
     .gradient = mw_pass_gradient, .sharding = mw_shard_conversion},

    {"neg", "-self", UNARY, .dtypes = MW_NUMERIC, .decompose = negate, .sharding = mw_shard_linear},
    {"abs", "The magnitude", KERNEL(abs_gradient, FIRST), .dtypes = MW_NUMERIC},
    {"sign", "-1, 0 or 1", KERNEL(mw_zero_gradient, 0)},
    {"square", "self x self", UNARY, .decompose = square},
    {"reciprocal", "1 / self", UNARY, .to_floating = true, .decompose = reciprocal},
    {"floor", "Rounds down", ROUNDING},
    {"ceil", "Rounds up", ROUNDING},
    {"trunc", "Rounds towards 0", ROUNDING},
    {"round", "Rounds to the nearest integer, and halves to the even one", ROUNDING},

    {"exp", "e to the power of self", FUNCTION(exp_gradient, OUTPUT)},
    {"expm1", "exp(self) - 1", FUNCTION(expm1_gradient, OUTPUT)},
    {"log", "The natural logarithm", FUNCTION(log_gradient, FIRST)},
    {"log1p", "log(1 + self)", FUNCTION(log1p_gradient, FIRST)},
    {"log2", "The logarithm to base 2", UNARY, .to_floating = true, .decompose = binary_log},
    {"sqrt", "The square root", FUNCTION(sqrt_gradient, OUTPUT)},
    {"rsqrt", "1 / sqrt(self)", FUNCTION(rsqrt_gradient, OUTPUT)},
    {"sin", "The sine", FUNCTION(sin_gradient, FIRST)},
    {"cos", "The cosine", FUNCTION(cos_gradient, FIRST)},
    {"erf", "The error function", FUNCTION(erf_gradient, FIRST)},
    {"tanh", "The hyperbolic tangent", FUNCTION(tanh_gradient, OUTPUT)},
    {"sigmoid", "1 / (1 + exp(-self))", FUNCTION(sigmoid_gradient, OUTPUT)},

    {"logical_not", "Whether it is 0", UNARY, .decompose = logical_not},
    {"bitwise_not", "Every bit turned over", UNARY, .dtypes = MW_INTEGRAL,
     .decompose = bitwise_not},
    {"isnan", "Whether it is NaN", SINGLE, .decompose = is_nan},
    {"isinf", "Whether it is infinite", SINGLE, .decompose = is_infinite},
    {"isfinite", "Whether it is neither NaN nor infinite", SINGLE, .decompose = is_finite},

    {"relu", "self, and at least 0", KERNEL(relu_gradient, OUTPUT), .dtypes = MW_NUMERIC},
    {"leaky_relu", "self, scaled where it is not above 0", UNARY, .floats = {"negative_slope"},
     .dtypes = MW_FLOATING, .decompose = leaky_relu},
    {"elu", "self above 0, and alpha x expm1(self) below", UNARY, .floats = {"alpha"},
     .dtypes = MW_FLOATING, .decompose = elu},
    {"softplus", "log1p(exp(beta x self)) / beta, or self where beta x self is above the threshold",
     UNARY, .floats = {"beta", "threshold"}, .dtypes = MW_FLOATING, .decompose = softplus},
    {"silu", "self x sigmoid(self)", ACTIVATION(silu_gradient)},
    {"gelu", "self x the normal distribution function; by tanh if approximate is 1", UNARY,
     .ints = {"approximate"}, .dtypes = MW_FLOATING, .decompose = gelu},
    {"_gelu", "gelu, by erf", ACTIVATION(gelu_gradient)},
    {"_gelu_tanh", "gelu, by tanh", ACTIVATION(gelu_tanh_gradient)},

    {BACKWARD("gelu", "self")},
    {BACKWARD("gelu_tanh", "self")},
    {BACKWARD("relu", "result")},
    {BACKWARD("sigmoid", "result")},
    {BACKWARD("silu", "self")},
    {BACKWARD("tanh", "result")},
    {0},
};
/* clang-format on */
