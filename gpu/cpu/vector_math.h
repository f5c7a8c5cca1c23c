/* Tells the compiler that these functions have versions for vectors, which it then calls from the
 * loops that it vectorises. SLEEF supplies them, under the names of x86-64's vector ABI. */
#ifndef MW_GPU_CPU_VECTOR_MATH_H
#define MW_GPU_CPU_VECTOR_MATH_H

#include <math.h>

#if defined(MW_VECTOR_MATH) && defined(__x86_64__) && !defined(__clang__)
#define MW_HAS_VECTORS(name)                                                                       \
    __attribute__((simd("notinbranch"))) extern __typeof__(name) name;                             \
    __attribute__((simd("notinbranch"))) extern __typeof__(name##f) name##f

MW_HAS_VECTORS(cos);
MW_HAS_VECTORS(erf);
MW_HAS_VECTORS(exp);
MW_HAS_VECTORS(expm1);
MW_HAS_VECTORS(log);
MW_HAS_VECTORS(log1p);
MW_HAS_VECTORS(pow);
MW_HAS_VECTORS(sin);
MW_HAS_VECTORS(tanh);
#endif

#endif
