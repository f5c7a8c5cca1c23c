/* The built-in reducers. */
#include "api/float16.h"
#include "api/status.h"
#include "api/value.h"

#include <math.h>
#include <string.h>

/* Larger maps must have their keys in one order, since the search for each is linear. */
enum {
    KEY_SEARCH_MAX = 1024
};

static const char *const reducer_names[] = {"none", "sum", "min", "max", "and", "or"};

static bool is_logical(mw_reducer reducer) {
    return reducer == MW_REDUCE_AND || reducer == MW_REDUCE_OR;
}

static int64_t fold_integers(mw_reducer reducer, int64_t a, int64_t b) {
    switch (reducer) {
    case MW_REDUCE_SUM:
        return (int64_t)((uint64_t)a + (uint64_t)b);
    case MW_REDUCE_MIN:
        return a < b ? a : b;
    case MW_REDUCE_MAX:
        return a > b ? a : b;
    case MW_REDUCE_AND:
        return a & b;
    default:
        return a | b;
    }
}

/* A NaN wins, as in PyTorch. */
static double fold_reals(mw_reducer reducer, double a, double b) {
    if (reducer == MW_REDUCE_SUM || isnan(a) || isnan(b))
        return a + b;
    return (reducer == MW_REDUCE_MIN) == (a < b) ? a : b;
}

#define FOLD(type, fold, widen, narrow)                                                            \
    for (size_t i = 0; i < size / sizeof(type); i++)                                               \
        ((type *)out)[i] = (type)narrow(                                                           \
            fold(reducer, widen(((const type *)a->data)[i]), widen(((const type *)b->data)[i])));  \
    break

static void fold_elements(mw_reducer reducer, const mw_array *a, const mw_array *b, void *out,
                          size_t size) {
    switch (a->dtype) {
    case MW_FLOAT32:
        FOLD(float, fold_reals, (double), (float));
    case MW_FLOAT64:
        FOLD(double, fold_reals, (double), (double));
    case MW_FLOAT16:
        FOLD(uint16_t, (float)fold_reals, mw_float16_widen, mw_float16_narrow);
    case MW_BFLOAT16:
        FOLD(uint16_t, (float)fold_reals, mw_bfloat16_widen, mw_bfloat16_narrow);
    case MW_INT32:
        FOLD(int32_t, fold_integers, (int64_t), (int32_t));
    case MW_INT64:
        FOLD(int64_t, fold_integers, (int64_t), (int64_t));
    case MW_UINT8:
        FOLD(uint8_t, fold_integers, (int64_t), (uint8_t));
    case MW_BOOL8:
        FOLD(uint8_t, fold_integers, (bool), (bool));
    }
}

static mw_status reduce_tensors(mw_reducer reducer, const mw_value *left, const mw_value *right,
                                mw_value **result, mw_error *err) {
    const mw_array *a = left->array;
    const mw_array *b = right->array;
    if (a->dtype != b->dtype || (is_logical(reducer) && a->dtype <= MW_BFLOAT16))
        return MW_FAIL(err, MW_WRONG_DTYPE, "\"%s\" cannot fold tensors of %s and %s",
                       reducer_names[reducer], mw_dtype_name(a->dtype), mw_dtype_name(b->dtype));
    if (a->dims != b->dims || memcmp(a->sizes, b->sizes, a->dims * sizeof *a->sizes) != 0)
        return MW_FAIL(err, MW_WRONG_SHAPE, "\"%s\" cannot fold tensors of different sizes",
                       reducer_names[reducer]);
    mw_blob *blob = mw_blob_create(left->count);
    if (!blob)
        return MW_FAIL_MEMORY(err);
    fold_elements(reducer, a, b, blob->data, blob->size);
    mw_array folded = *a;
    folded.data = blob->data;
    mw_status status = mw_value_create_tensor(result, &folded, (mw_backing){.blob = blob}, err);
    mw_blob_destroy(blob);
    return status;
}

static mw_status reduce_item(mw_reducer reducer, const mw_value *left, const mw_value *right,
                             size_t index, mw_items *items, mw_error *err) {
    const char *key = mw_value_get_key(left, index);
    const mw_value *other = mw_value_get_item(right, index);
    /* Replies nearly always have their keys in one order, which spares the search. */
    if (key && strcmp(key, mw_value_get_key(right, index)) != 0)
        other = left->count <= KEY_SEARCH_MAX ? mw_value_get(right, key) : NULL;
    if (!other)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "\"%s\" cannot fold maps that differ at the key \"%.80s\"",
                       reducer_names[reducer], key);
    if (key)
        MW_TRY(mw_items_add(items, mw_value_copy(left->items[2 * index]), err));
    mw_value *item;
    MW_TRY(mw_value_reduce(reducer, mw_value_get_item(left, index), other, &item, err));
    return mw_items_add(items, item, err);
}

static mw_status reduce_containers(mw_reducer reducer, const mw_value *left, const mw_value *right,
                                   mw_value **result, mw_error *err) {
    if (left->count != right->count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "\"%s\" cannot fold %s of %zu with one of %zu",
                       reducer_names[reducer], mw_kind_name(left->kind), left->count, right->count);
    mw_items items = {0};
    mw_status status = MW_OK;
    for (size_t i = 0; status == MW_OK && i < left->count; i++)
        status = reduce_item(reducer, left, right, i, &items, err);
    return mw_items_finish(&items, status, left->kind, result, err);
}

static bool is_number(mw_kind kind) {
    return kind == MW_BOOL || kind == MW_INT || kind == MW_DOUBLE;
}

static int64_t integer_of(const mw_value *value) {
    return value->kind == MW_BOOL ? value->boolean : value->integer;
}

static double real_of(const mw_value *value) {
    return value->kind == MW_DOUBLE ? value->real : (double)integer_of(value);
}

/* A sum counts booleans as 0 and 1. */
static mw_status reduce_integers(mw_reducer reducer, const mw_value *left, const mw_value *right,
                                 mw_value **result, mw_error *err) {
    int64_t a = integer_of(left);
    int64_t b = integer_of(right);
    int64_t folded = fold_integers(reducer, a, b);
    if (reducer == MW_REDUCE_SUM && __builtin_add_overflow(a, b, &folded))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the sum of %lld and %lld overflows 64 bits",
                       (long long)a, (long long)b);
    if (reducer != MW_REDUCE_SUM && left->kind == MW_BOOL && right->kind == MW_BOOL)
        return mw_value_create_bool(result, folded != 0, err);
    return mw_value_create_int(result, folded, err);
}

mw_status mw_value_reduce(mw_reducer reducer, const mw_value *left, const mw_value *right,
                          mw_value **result, mw_error *err) {
    if (reducer < MW_REDUCE_SUM || reducer > MW_REDUCE_OR)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%d is not a reducer", (int)reducer);
    mw_kind a = mw_value_kind(left);
    mw_kind b = mw_value_kind(right);
    if (a == b && a == MW_TENSOR)
        return reduce_tensors(reducer, left, right, result, err);
    if (a == b && (a == MW_LIST || a == MW_MAP))
        return reduce_containers(reducer, left, right, result, err);
    bool real = a == MW_DOUBLE || b == MW_DOUBLE;
    if (!is_number(a) || !is_number(b) || (real && is_logical(reducer)))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "\"%s\" cannot fold %s with %s",
                       reducer_names[reducer], mw_kind_name(a), mw_kind_name(b));
    if (real)
        return mw_value_create_double(result, fold_reals(reducer, real_of(left), real_of(right)),
                                      err);
    return reduce_integers(reducer, left, right, result, err);
}
