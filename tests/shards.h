/* Assertions on what tensors hold. */
#ifndef MW_TESTS_SHARDS_H
#define MW_TESTS_SHARDS_H

#include "tests/expect.h"

#include <milkweed/tensor.h>

static inline double item(const mw_tensor *tensor, const char *at) {
    double value;
    SUCCEEDS(mw_tensor_item(tensor, at, &value, &err));
    return value;
}

/* A tensor of one element, which is values[rank]. */
static inline mw_tensor *deal(mw_scope *s, const int64_t *values, int64_t ranks) {
    return mw_put_shards(s, (&(mw_array){MW_INT64, 2, {ranks, 1}, values}));
}

static inline double element_of(const mw_array *array, size_t i) {
    return array->dtype == MW_FLOAT32   ? ((const float *)array->data)[i]
           : array->dtype == MW_FLOAT64 ? ((const double *)array->data)[i]
           : array->dtype == MW_INT32   ? ((const int32_t *)array->data)[i]
           : array->dtype == MW_INT64   ? (double)((const int64_t *)array->data)[i]
                                        : ((const uint8_t *)array->data)[i];
}

static inline mw_status compare_shard(const mw_tensor *tensor, const char *at,
                                      const double *expected, size_t count, mw_error *err) {
    mw_value *shard;
    mw_array array;
    size_t found = 1;
    MW_TRY(mw_tensor_fetch(tensor, at, &shard, err));
    mw_status status = mw_value_read(shard, err, "T", &array);
    for (size_t dim = 0; status == MW_OK && dim < array.dims; dim++)
        found *= (size_t)array.sizes[dim];
    if (status == MW_OK && (found != count || !expected))
        status = MW_FAIL(err, MW_WRONG_SHAPE, "it has %zu elements, not %zu", found, count);
    for (size_t i = 0; status == MW_OK && i < count; i++)
        if (element_of(&array, i) != expected[i])
            status = MW_FAIL(err, MW_INTERNAL, "element %zu is %g, not %g", i,
                             element_of(&array, i), expected[i]);
    mw_value_destroy(shard);
    return status;
}

/* The shard at a point must have exactly these elements. */
#define HOLDS(tensor, at, ...)                                                                     \
    SUCCEEDS(compare_shard(tensor, at, (double[]){__VA_ARGS__},                                    \
                           sizeof((double[]){__VA_ARGS__}) / sizeof(double), &err))

/* The SDK must have refused it at the call; an engine must have poisoned it. */
#define REFUSED(code, words, tensor) FAILS(code, words, mw_tensor_describe(tensor, NULL, &err))
#define SPOILT(code, words, tensor, at)                                                            \
    do {                                                                                           \
        const mw_tensor *spoilt = (tensor);                                                        \
        SUCCEEDS(mw_tensor_describe(spoilt, NULL, &err));                                          \
        FAILS(code, words, compare_shard(spoilt, at, NULL, SIZE_MAX, &err));                       \
    } while (0)

#endif
