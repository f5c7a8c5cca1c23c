#include <milkweed/value.h>

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [MW_FLOAT32] = {"float32", 4},   [MW_FLOAT64] = {"float64", 8}, [MW_FLOAT16] = {"float16", 2},
    [MW_BFLOAT16] = {"bfloat16", 2}, [MW_INT32] = {"int32", 4},     [MW_INT64] = {"int64", 8},
    [MW_UINT8] = {"uint8", 1},       [MW_BOOL8] = {"bool", 1},
};

const char *mw_dtype_name(mw_dtype dtype) {
    return (unsigned)dtype < sizeof dtypes / sizeof *dtypes ? dtypes[dtype].name : NULL;
}

size_t mw_dtype_size(mw_dtype dtype) {
    return mw_dtype_name(dtype) ? dtypes[dtype].size : 0;
}

mw_status mw_array_bytes(const mw_array *array, size_t *bytes, mw_error *err) {
    int64_t total = (int64_t)mw_dtype_size(array->dtype);
    if (!total)
        return MW_FAIL(err, MW_WRONG_DTYPE, "%d is not a dtype", (int)array->dtype);
    if (array->dims > MW_ARRAY_DIMS_MAX)
        return MW_FAIL(err, MW_WRONG_SHAPE, "a tensor has at most %d dimensions, not %zu",
                       MW_ARRAY_DIMS_MAX, array->dims);
    for (size_t dim = 0; dim < array->dims; dim++)
        if (array->sizes[dim] < 0 || __builtin_mul_overflow(total, array->sizes[dim], &total))
            return MW_FAIL(err, MW_WRONG_SHAPE,
                           "size %lld of dimension %zu is negative or too large",
                           (long long)array->sizes[dim], dim);
    *bytes = (size_t)total;
    return MW_OK;
}
