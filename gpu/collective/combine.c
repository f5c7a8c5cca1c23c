#include "gpu/collective/combine.h"

#include "api/float16.h"
#include "gpu/vectorised.h"

#include <math.h>

typedef void combiner(void *out, const void *left, const void *right, size_t size);
typedef void divider(void *data, size_t size, uint32_t divisor);

#define AS_IT_IS(value) (value)

/* Elements are stored as `type`, and worked on as `wide`. */
#define COMBINER(name, type, wide, widen, narrow, expression)                                      \
    MW_VECTORISED static void name(void *out, const void *left, const void *right, size_t size) {  \
        MW_INDEPENDENT                                                                             \
        for (size_t i = 0; i < size / sizeof(type); i++) {                                         \
            wide a = widen(((const type *)left)[i]);                                               \
            wide b = widen(((const type *)right)[i]);                                              \
            ((type *)out)[i] = narrow(expression);                                                 \
        }                                                                                          \
    }

/* A NaN wins a comparison. */
#define REALS(name, type, wide, widen, narrow)                                                     \
    COMBINER(sum_##name, type, wide, widen, narrow, a + b)                                         \
    COMBINER(multiply_##name, type, wide, widen, narrow, (a * b))                                  \
    COMBINER(least_##name, type, wide, widen, narrow, a < b || isnan(a) ? a : b)                   \
    COMBINER(greatest_##name, type, wide, widen, narrow, a > b || isnan(a) ? a : b)                \
    MW_VECTORISED static void divide_##name(void *data, size_t size, uint32_t divisor) {           \
        for (size_t i = 0; i < size / sizeof(type); i++)                                           \
            ((type *)data)[i] = narrow(widen(((type *)data)[i]) / (wide)divisor);                  \
    }

/* Integers wrap. */
#define INTEGERS(name, type, wrapping)                                                             \
    COMBINER(sum_##name, wrapping, wrapping, AS_IT_IS, AS_IT_IS, a + b)                            \
    COMBINER(multiply_##name, wrapping, wrapping, AS_IT_IS, AS_IT_IS, (a * b))                     \
    COMBINER(least_##name, type, type, AS_IT_IS, AS_IT_IS, a < b ? a : b)                          \
    COMBINER(greatest_##name, type, type, AS_IT_IS, AS_IT_IS, a > b ? a : b)

REALS(float32, float, float, AS_IT_IS, AS_IT_IS)
REALS(float64, double, double, AS_IT_IS, AS_IT_IS)
REALS(float16, uint16_t, float, mw_float16_widen, mw_float16_narrow)
REALS(bfloat16, uint16_t, float, mw_bfloat16_widen, mw_bfloat16_narrow)
INTEGERS(int32, int32_t, uint32_t)
INTEGERS(int64, int64_t, uint64_t)
INTEGERS(uint8, uint8_t, uint8_t)

#define COMBINERS(name)                                                                            \
    {                                                                                              \
        [MW_SUM] = sum_##name, [MW_AVG] = sum_##name, [MW_PROD] = multiply_##name,                 \
        [MW_MIN] = least_##name, [MW_MAX] = greatest_##name                                        \
    }

static const struct {
    combiner *combine[MW_PROD + 1];
    divider *divide;
} dtypes[] = {
    [MW_FLOAT32] = {COMBINERS(float32), divide_float32},
    [MW_FLOAT64] = {COMBINERS(float64), divide_float64},
    [MW_FLOAT16] = {COMBINERS(float16), divide_float16},
    [MW_BFLOAT16] = {COMBINERS(bfloat16), divide_bfloat16},
    [MW_INT32] = {COMBINERS(int32), NULL},
    [MW_INT64] = {COMBINERS(int64), NULL},
    [MW_UINT8] = {COMBINERS(uint8), NULL},
    [MW_BOOL8] = {COMBINERS(uint8), NULL},
};

void mw_combine(mw_dtype dtype, mw_reduction reduction, void *out, const void *left,
                const void *right, size_t size) {
    /* A sum of bools must stay 0 or 1. */
    bool any = dtype == MW_BOOL8 && reduction == MW_SUM;
    dtypes[dtype].combine[any ? MW_MAX : reduction](out, left, right, size);
}

void mw_combine_finish(mw_dtype dtype, mw_reduction reduction, uint32_t members, void *data,
                       size_t size) {
    if (reduction == MW_AVG)
        dtypes[dtype].divide(data, size, members);
}
