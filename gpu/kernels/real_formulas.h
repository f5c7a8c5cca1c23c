/* The formulas for reals: a template, which formulas.h includes. Each calls the maths library
 * whatever its operands are, since a compiler cannot vectorise a call that is under a condition. */

MW_SHARED T TYPED(mw_logistic)(T a) {
    return 1 / (1 + MATH(exp)(-a));
}

/* With the sign of the divisor, as in Python. */
MW_SHARED T TYPED(mw_modulo)(T a, T b) {
    T rest = MATH(fmod)(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

/* From the remainder, because a rounded a / b can be on the wrong side of an integer. */
MW_SHARED T TYPED(mw_floored)(T a, T b) {
    T rest = MATH(fmod)(a, b);
    T whole = MATH(rint)((a - rest) / b) - (rest != 0 && (rest < 0) != (b < 0));
    return b == 0 ? a / b : whole;
}

MW_SHARED T TYPED(mw_normal_share)(T a) {
    return (1 + MATH(erf)(a * (T)M_SQRT1_2)) / 2;
}

MW_SHARED T TYPED(mw_normal_density)(T a) {
    return MATH(exp)(a * a / -2) * (T)(M_2_SQRTPI * M_SQRT1_2 / 2);
}

/* (1 + tanh(u)) / 2 is logistic(2u), which is cheaper. This is 2u, or with `slope` its derivative.
 */
MW_SHARED T TYPED(mw_gelu_cubic)(T a, bool slope) {
    const T scale = (T)(M_2_SQRTPI * M_SQRT2);
    return slope ? scale * (1 + (T)(3 * 0.044715) * a * a) : scale * (a + (T)0.044715 * a * a * a);
}

/* The derivative of a x logistic(u), where u has the derivative `slope`. */
MW_SHARED T TYPED(mw_gated_slope)(T a, T u, T slope) {
    T gate = TYPED(mw_logistic)(u);
    return gate * (1 + a * (1 - gate) * slope);
}

FORMULA(same, a)
FORMULA(add, a + b)
FORMULA(sub, a - b)
FORMULA(mul, (a * b))
FORMULA(div, a / b)
FORMULA(floor_divide, TYPED(mw_floored)(a, b))
FORMULA(remainder, TYPED(mw_modulo)(a, b))
FORMULA(pow, MATH(pow)(a, b))
FORMULA(maximum, a > b || isnan(a) ? a : b)
FORMULA(minimum, a < b || isnan(a) ? a : b)
FORMULA(eq, a == b ? 1 : 0)
FORMULA(ne, a != b ? 1 : 0)
FORMULA(lt, a < b ? 1 : 0)
FORMULA(le, a <= b ? 1 : 0)
FORMULA(where, a != 0 ? b : c)
FORMULA(abs, MATH(fabs)(a))
FORMULA(sign, a > 0 ? 1 : a < 0 ? -1 : 0)
FORMULA(floor, MATH(floor)(a))
FORMULA(ceil, MATH(ceil)(a))
FORMULA(trunc, MATH(trunc)(a))
FORMULA(round, MATH(rint)(a))
FORMULA(exp, MATH(exp)(a))
FORMULA(expm1, MATH(expm1)(a))
FORMULA(log, MATH(log)(a))
FORMULA(log1p, MATH(log1p)(a))
FORMULA(sqrt, MATH(sqrt)(a))
FORMULA(rsqrt, 1 / MATH(sqrt)(a))
FORMULA(sin, MATH(sin)(a))
FORMULA(cos, MATH(cos)(a))
FORMULA(erf, MATH(erf)(a))
FORMULA(tanh, MATH(tanh)(a))
FORMULA(sigmoid, TYPED(mw_logistic)(a))
FORMULA(relu, a < 0 ? 0 : a)
FORMULA(silu, TYPED(mw_logistic)(a) * a)
FORMULA(gelu, TYPED(mw_normal_share)(a) * a)
FORMULA(gelu_tanh, TYPED(mw_logistic)(TYPED(mw_gelu_cubic)(a, false)) * a)

/* In these, a is the result's gradient. */
FORMULA(relu_backward, b <= 0 ? 0 : a)
FORMULA(sigmoid_backward, (1 - b) * b * a)
FORMULA(tanh_backward, (1 - b * b) * a)
FORMULA(silu_backward, TYPED(mw_gated_slope)(b, b, 1) * a)
FORMULA(gelu_backward, (TYPED(mw_normal_share)(b) + b * TYPED(mw_normal_density)(b)) * a)
FORMULA(gelu_tanh_backward,
        TYPED(mw_gated_slope)(b, TYPED(mw_gelu_cubic)(b, false), TYPED(mw_gelu_cubic)(b, true)) * a)

/* x has the parameter, its velocity and its gradient. */
MW_SHARED void TYPED(mw_sgd_step)(T *x, const T *p) {
    T grad = p[MW_SGD_DECAY] != 0 ? x[2] + p[MW_SGD_DECAY] * x[0] : x[2];
    x[1] = p[MW_SGD_MOMENTUM] * x[1] + grad;
    x[0] -= p[MW_SGD_RATE] * (p[MW_SGD_NESTEROV] != 0 ? grad + p[MW_SGD_MOMENTUM] * x[1] : x[1]);
}

/* x has the parameter, the two averages and the gradient. */
MW_SHARED void TYPED(mw_adamw_step)(T *x, const T *p) {
    x[1] += p[MW_ADAMW_GAIN1] * (x[3] - x[1]);
    x[2] = p[MW_ADAMW_BETA2] * x[2] + p[MW_ADAMW_GAIN2] * x[3] * x[3];
    T spread = MATH(sqrt)(x[2]) * p[MW_ADAMW_UNBIAS2] + p[MW_ADAMW_EPS];
    x[0] = p[MW_ADAMW_KEPT] * x[0] - p[MW_ADAMW_RATE] * (x[1] / spread);
}
