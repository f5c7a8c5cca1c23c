/* C's way to a template: includes the header that MW_TEMPLATE names for float and for double. There
 * T is the type, TYPED(name) adds its suffix to a name, and MATH(name) is its <math.h> function. */
#define T float
#define TYPED(name) name##_f32
#define MATH(name) name##f
#include MW_TEMPLATE
#undef T
#undef TYPED
#undef MATH

#define T double
#define TYPED(name) name##_f64
#define MATH(name) name
#include MW_TEMPLATE /* NOLINT(readability-duplicate-include) */
#undef T
#undef TYPED
#undef MATH

#undef MW_TEMPLATE
