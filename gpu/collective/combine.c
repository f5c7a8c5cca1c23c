#include "gpu/collective/combine.h"

#include "gpu/vectorised.h"

#include <math.h>

typedef void combiner(void *out, const void *left, const void *right, size_t size);

#define COMBINER(name, type, expression)                                                           \
    MW_VECTORISED static void name(void *out, const void *left, const void *right, size_t size) {  \
        MW_INDEPENDENT                                                                             \
        for (size_t i = 0; i < size / sizeof(type); i++) {                                         \
            type a = ((const type *)left)[i];                                                      \
            type b = ((const type *)right)[i];                                                     \
            ((type *)out)[i] = (expression);                                                       \
        }                                                                                          \
    }

/* Integers wrap, and a NaN wins a comparison. */
COMBINER(sum_floats, float, a + b)
COMBINER(multiply_floats, float, (a * b))
COMBINER(least_floats, float, a < b || isnan(a) ? a : b)
COMBINER(greatest_floats, float, a > b || isnan(a) ? a : b)
COMBINER(sum_integers, uint64_t, a + b)
COMBINER(multiply_integers, uint64_t, (a * b))
COMBINER(least_integers, int64_t, a < b ? a : b)
COMBINER(greatest_integers, int64_t, a > b ? a : b)

static const struct {
    const char *name;
    combiner *floats;
    combiner *integers;
} reductions[] = {
    [MW_SUM] = {"sum", sum_floats, sum_integers},
    [MW_AVG] = {"avg", sum_floats, sum_integers},
    [MW_PROD] = {"prod", multiply_floats, multiply_integers},
    [MW_MIN] = {"min", least_floats, least_integers},
    [MW_MAX] = {"max", greatest_floats, greatest_integers},
};

const char *mw_reduction_name(uint32_t reduction) {
    bool known = reduction < sizeof reductions / sizeof *reductions && reductions[reduction].name;
    return known ? reductions[reduction].name : "?";
}

void mw_combine(mw_dtype dtype, mw_reduction reduction, void *out, const void *left,
                const void *right, size_t size) {
    if (dtype == MW_FLOAT32)
        reductions[reduction].floats(out, left, right, size);
    else
        reductions[reduction].integers(out, left, right, size);
}

MW_VECTORISED static void divide(float *data, size_t count, float divisor) {
    for (size_t i = 0; i < count; i++)
        data[i] /= divisor;
}

void mw_combine_finish(mw_reduction reduction, uint32_t members, void *data, size_t size) {
    if (reduction == MW_AVG)
        divide(data, size / sizeof(float), (float)members);
}
