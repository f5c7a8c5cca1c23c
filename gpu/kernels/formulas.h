/* What each pointwise kernel does at one place. A formula is given every operand's element in `x`,
 * in the launch's order, and the plan's attributes in `p`. It leaves in `x` what it writes. */
#ifndef MW_GPU_KERNELS_FORMULAS_H
#define MW_GPU_KERNELS_FORMULAS_H

#include "gpu/kernels/plan.h"

/* A result that is an expression of the inputs a, b and c. */
#define FORMULA(name, ...)                                                                         \
    MW_SHARED void TYPED(mw_##name)(T * x, const T *p) {                                           \
        const T a = x[1], b = x[2], c = x[3];                                                      \
        (void)b, (void)c, (void)p;                                                                 \
        x[0] = (__VA_ARGS__);                                                                      \
    }

#define MW_TEMPLATE "gpu/kernels/real_formulas.h"
#include "gpu/kernels/each_real.h"

/* Integers wrap, and a quotient by 0 is 0. */
#define WRAPPED(a, sign, b) (int64_t)((uint64_t)(a)sign(uint64_t)(b))

MW_SHARED int64_t mw_floored_quotient(int64_t a, int64_t b) {
    if (b == 0 || b == -1)
        return WRAPPED(a, *, b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

MW_SHARED int64_t mw_integer_power(int64_t base, int64_t exponent) {
    int64_t power = 1;
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, base = WRAPPED(base, *, base))
        power = bits & 1 ? WRAPPED(power, *, base) : power;
    return power;
}

#define T int64_t
#define TYPED(name) name##_i64
FORMULA(same, a)
FORMULA(add, WRAPPED(a, +, b))
FORMULA(sub, WRAPPED(a, -, b))
FORMULA(mul, WRAPPED(a, *, b))
FORMULA(floor_divide, mw_floored_quotient(a, b))
FORMULA(remainder, b ? WRAPPED(a, -, WRAPPED(mw_floored_quotient(a, b), *, b)) : 0)
FORMULA(pow, mw_integer_power(a, b))
FORMULA(maximum, a > b ? a : b)
FORMULA(minimum, a < b ? a : b)
FORMULA(eq, a == b)
FORMULA(ne, a != b)
FORMULA(lt, a < b)
FORMULA(le, a <= b)
FORMULA(bitwise_and, (a & b))
FORMULA(bitwise_or, a | b)
FORMULA(bitwise_xor, a ^ b)
FORMULA(where, a ? b : c)
FORMULA(abs, a < 0 ? WRAPPED(0, -, a) : a)
FORMULA(sign, (a > 0) - (a < 0))
FORMULA(relu, a < 0 ? 0 : a)
#undef T
#undef TYPED
#undef FORMULA
#undef WRAPPED

/* How a formula is used: its planner, and the masks of the operands that it reads and writes. */
#define MW_UNARY mw_plan_map, 0x2, 0x1
#define MW_BINARY mw_plan_map, 0x6, 0x1
#define MW_TERNARY mw_plan_map, 0xe, 0x1
#define MW_COPYING mw_plan_copy, 0x2, 0x1

/* Every backend makes its pointwise kernels from this list, so a new one is a formula and a line.
 * BOTH has the operation, its formulas for reals and for integers, and their use. */
/* clang-format off */
#define MW_POINTWISE_KERNELS(BOTH, REAL, INTEGER) \
    BOTH(add, add, add, MW_BINARY) \
    BOTH(sub, sub, sub, MW_BINARY) \
    BOTH(mul, mul, mul, MW_BINARY) \
    REAL(div, div, MW_BINARY) \
    BOTH(floor_divide, floor_divide, floor_divide, MW_BINARY) \
    BOTH(remainder, remainder, remainder, MW_BINARY) \
    BOTH(_pow, pow, pow, MW_BINARY) \
    BOTH(maximum, maximum, maximum, MW_BINARY) \
    BOTH(minimum, minimum, minimum, MW_BINARY) \
    BOTH(clamp_min, maximum, maximum, MW_BINARY) \
    BOTH(clamp_max, minimum, minimum, MW_BINARY) \
    BOTH(eq, eq, eq, MW_BINARY) \
    BOTH(ne, ne, ne, MW_BINARY) \
    BOTH(lt, lt, lt, MW_BINARY) \
    BOTH(le, le, le, MW_BINARY) \
    INTEGER(bitwise_and, bitwise_and, MW_BINARY) \
    INTEGER(bitwise_or, bitwise_or, MW_BINARY) \
    INTEGER(bitwise_xor, bitwise_xor, MW_BINARY) \
    BOTH(where, where, where, MW_TERNARY) \
    BOTH(abs, abs, abs, MW_UNARY) \
    BOTH(sign, sign, sign, MW_UNARY) \
    BOTH(floor, floor, same, MW_UNARY) \
    BOTH(ceil, ceil, same, MW_UNARY) \
    BOTH(trunc, trunc, same, MW_UNARY) \
    BOTH(round, round, same, MW_UNARY) \
    REAL(exp, exp, MW_UNARY) \
    REAL(expm1, expm1, MW_UNARY) \
    REAL(log, log, MW_UNARY) \
    REAL(log1p, log1p, MW_UNARY) \
    REAL(sqrt, sqrt, MW_UNARY) \
    REAL(rsqrt, rsqrt, MW_UNARY) \
    REAL(sin, sin, MW_UNARY) \
    REAL(cos, cos, MW_UNARY) \
    REAL(erf, erf, MW_UNARY) \
    REAL(tanh, tanh, MW_UNARY) \
    REAL(sigmoid, sigmoid, MW_UNARY) \
    BOTH(relu, relu, relu, MW_UNARY) \
    REAL(silu, silu, MW_UNARY) \
    REAL(_gelu, gelu, MW_UNARY) \
    REAL(_gelu_tanh, gelu_tanh, MW_UNARY) \
    REAL(_gelu_backward, gelu_backward, MW_BINARY) \
    REAL(_gelu_tanh_backward, gelu_tanh_backward, MW_BINARY) \
    REAL(_relu_backward, relu_backward, MW_BINARY) \
    REAL(_sigmoid_backward, sigmoid_backward, MW_BINARY) \
    REAL(_silu_backward, silu_backward, MW_BINARY) \
    REAL(_tanh_backward, tanh_backward, MW_BINARY) \
    REAL(sgd_step_, sgd_step, mw_plan_sgd, 0x7, 0x3) \
    REAL(adamw_step_, adamw_step, mw_plan_adamw, 0xf, 0x7)

/* The operations whose kernel is the formula `same`, used as MW_COPYING. */
#define MW_COPYING_KERNELS(kernel) \
    {"_to_copy", kernel}, {"clone", kernel}, {"copy", kernel}, {"full", kernel}
/* clang-format on */

#endif
