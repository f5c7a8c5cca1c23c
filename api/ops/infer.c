#include "api/ops/infer.h"

#include <float.h>
#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <milkweed/reduction.h>

static bool fits(double value, mw_dtype dtype) {
    if (dtype == MW_INT64)
        return value >= -0x1p63 && value < 0x1p63;
    if (dtype == MW_UINT8)
        return value >= 0 && value <= UINT8_MAX;
    return dtype == MW_BOOL8 || !isfinite(value) || fabs(value) <= FLT_MAX;
}

mw_status mw_infer_full(const mw_op_args *args, mw_layout *result, mw_error *err) {
    MW_TRY(mw_layout_init(result, args->ints[0], args->int_count - 1, args->ints + 1, err));
    if (result->dtype == MW_INT64 && fabs(args->floats[0]) >= 0x1p53)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "%g may have been rounded: use put for an int64 of 2^53 or more",
                       args->floats[0]);
    if (!fits(args->floats[0], result->dtype))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%g does not fit in %s", args->floats[0],
                       mw_dtype_name(result->dtype));
    return MW_OK;
}

static mw_status infer_random(const mw_op_args *args, mw_layout *result, mw_error *err) {
    MW_TRY(mw_layout_init(result, args->ints[0], args->int_count - 1, args->ints + 1, err));
    if (result->dtype != MW_FLOAT32)
        return MW_FAIL(err, MW_WRONG_DTYPE, "the dtype must be float32");
    for (size_t i = 0; i < args->float_count; i++)
        if (!(fabs(args->floats[i]) <= FLT_MAX))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%g is not a finite float32", args->floats[i]);
    return MW_OK;
}

mw_status mw_infer_uniform(const mw_op_args *args, mw_layout *result, mw_error *err) {
    if (args->floats[0] > args->floats[1])
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "low is %g, above high, which is %g",
                       args->floats[0], args->floats[1]);
    return infer_random(args, result, err);
}

mw_status mw_infer_normal(const mw_op_args *args, mw_layout *result, mw_error *err) {
    if (args->floats[1] < 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "std is %g, below 0", args->floats[1]);
    return infer_random(args, result, err);
}

mw_status mw_infer_put(const mw_op_args *args, mw_layout *result, mw_error *err) {
    (void)result;
    const mw_layout *self = args->inputs[0];
    size_t element = mw_dtype_size(self->dtype);
    int64_t start = args->ints[0];
    if (!mw_layout_is_dense(self))
        return MW_FAIL(err, MW_WRONG_SHAPE, "self must be contiguous");
    if (args->data.size % element || start < 0 ||
        (int64_t)(args->data.size / element) > mw_layout_count(self) - start)
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "%zu bytes from element %" PRId64 " on are not whole elements of self",
                       args->data.size, start);
    for (size_t i = 0; self->dtype == MW_BOOL8 && i < args->data.size; i++)
        if (args->data.data[i] > 1)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "a bool is 0 or 1, not %d",
                           args->data.data[i]);
    return MW_OK;
}

/* The size of the dimension that is `back` places before the last: 1 if there is none. */
static int64_t size_from_end(const mw_layout *layout, uint32_t back) {
    return back < layout->dims ? layout->sizes[layout->dims - 1 - back] : 1;
}

mw_status mw_infer_broadcast(const mw_op_args *args, mw_layout *result, mw_error *err) {
    uint32_t dims = 0;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    for (size_t i = 0; i < args->input_count; i++)
        dims = args->inputs[i]->dims > dims ? args->inputs[i]->dims : dims;
    for (uint32_t dim = 0; dim < dims; dim++) {
        sizes[dim] = 1;
        for (size_t i = 0; i < args->input_count; i++) {
            int64_t size = size_from_end(args->inputs[i], dims - 1 - dim);
            if (size != 1 && sizes[dim] != 1 && size != sizes[dim])
                return MW_FAIL(err, MW_WRONG_SHAPE,
                               "the sizes %" PRId64 " and %" PRId64 " do not broadcast", sizes[dim],
                               size);
            sizes[dim] = size == 1 ? sizes[dim] : size;
        }
    }
    return mw_layout_init(result, args->inputs[0]->dtype, dims, sizes, err);
}

mw_status mw_infer_comparison(const mw_op_args *args, mw_layout *result, mw_error *err) {
    if (args->inputs[0]->dtype != args->inputs[1]->dtype)
        return MW_FAIL(err, MW_WRONG_DTYPE, "the dtypes differ");
    MW_TRY(mw_infer_broadcast(args, result, err));
    result->dtype = MW_BOOL8;
    return MW_OK;
}

mw_status mw_infer_to(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = args->inputs[0];
    return mw_layout_init(result, args->ints[0], self->dims, self->sizes, err);
}

static bool broadcasts_to(const mw_layout *from, const mw_layout *to) {
    for (uint32_t back = 0; back < from->dims; back++)
        if (size_from_end(from, back) != 1 && size_from_end(from, back) != size_from_end(to, back))
            return false;
    return from->dims <= to->dims;
}

mw_status mw_infer_in_place(const mw_op_args *args, mw_layout *result, mw_error *err) {
    (void)result;
    const mw_layout *first = args->inputs[0];
    size_t last = args->input_count - 1;
    for (size_t i = 1; i <= last; i++) {
        const mw_layout *input = args->inputs[i];
        /* All but the last input are written, so only it may be smaller. */
        if (!broadcasts_to(input, first) || (i < last && !broadcasts_to(first, input)))
            return MW_FAIL(err, MW_WRONG_SHAPE, "an operand does not fit the first one's shape");
    }
    return MW_OK;
}

static mw_status remove_dims(const mw_layout *self, uint32_t removed, bool keep, mw_dtype dtype,
                             mw_layout *result, mw_error *err) {
    size_t dims = 0;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    for (uint32_t dim = 0; dim < self->dims; dim++)
        if (keep || !(removed >> dim & 1))
            sizes[dims++] = removed >> dim & 1 ? 1 : self->sizes[dim];
    return mw_layout_init(result, dtype, dims, sizes, err);
}

mw_status mw_infer_reduction(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = args->inputs[0];
    uint32_t removed = args->int_count == 1 ? UINT32_MAX : 0;
    for (size_t i = 1; i < args->int_count; i++) {
        uint32_t dim;
        MW_TRY(mw_layout_dim(self, args->ints[i], &dim, err));
        if (removed >> dim & 1)
            return MW_FAIL(err, MW_WRONG_SHAPE, "dimension %u is given twice", dim);
        removed |= 1U << dim;
    }
    return remove_dims(self, removed, args->ints[0] != 0, self->dtype, result, err);
}

mw_status mw_infer_argmax(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = args->inputs[0];
    uint32_t dim;
    MW_TRY(mw_layout_dim(self, args->ints[1], &dim, err));
    if (self->dims && self->sizes[dim] == 0)
        return MW_FAIL(err, MW_WRONG_SHAPE, "dimension %u is empty", dim);
    return remove_dims(self, 1U << dim, args->ints[0] != 0, MW_INT64, result, err);
}

mw_status mw_infer_along_dim(const mw_op_args *args, mw_layout *result, mw_error *err) {
    uint32_t dim;
    *result = mw_layout_dense(args->inputs[0]);
    return mw_layout_dim(result, args->ints[0], &dim, err);
}

static mw_status check_indices(const mw_layout *indices, const char *name, mw_error *err) {
    if (indices->dtype != MW_INT64)
        return MW_FAIL(err, MW_WRONG_DTYPE, "%s must be int64", name);
    if (indices->dims != 1)
        return MW_FAIL(err, MW_WRONG_SHAPE, "%s must have one dimension", name);
    return MW_OK;
}

mw_status mw_infer_index_select(const mw_op_args *args, mw_layout *result, mw_error *err) {
    mw_layout selected = *args->inputs[0];
    uint32_t dim;
    if (!selected.dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "self has no dimensions");
    MW_TRY(mw_layout_dim(&selected, args->ints[0], &dim, err));
    MW_TRY(check_indices(args->inputs[1], "index", err));
    selected.sizes[dim] = args->inputs[1]->sizes[0];
    return mw_layout_init(result, selected.dtype, selected.dims, selected.sizes, err);
}

/* `inner` is the second operand's dimension that is summed over. */
static mw_status infer_product(const mw_op_args *args, uint32_t inner, mw_layout *result,
                               mw_error *err) {
    const mw_layout *left = args->inputs[0];
    const mw_layout *right = args->inputs[1];
    if (left->dims != 2 || right->dims != 2)
        return MW_FAIL(err, MW_WRONG_SHAPE, "both factors must have two dimensions");
    if (left->sizes[1] != right->sizes[inner])
        return MW_FAIL(err, MW_WRONG_SHAPE, "the inner sizes %" PRId64 " and %" PRId64 " differ",
                       left->sizes[1], right->sizes[inner]);
    const int64_t sizes[] = {left->sizes[0], right->sizes[1 - inner]};
    if (sizes[0] > INT_MAX || sizes[1] > INT_MAX || left->sizes[1] > INT_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "a factor's sizes must be below 2^31");
    return mw_layout_init(result, left->dtype, 2, sizes, err);
}

mw_status mw_infer_matmul(const mw_op_args *args, mw_layout *result, mw_error *err) {
    return infer_product(args, 0, result, err);
}

mw_status mw_infer_linear(const mw_op_args *args, mw_layout *result, mw_error *err) {
    MW_TRY(infer_product(args, 1, result, err));
    if (args->input_count == 3 && !broadcasts_to(args->inputs[2], result))
        return MW_FAIL(err, MW_WRONG_SHAPE, "bias does not broadcast to the result");
    return MW_OK;
}

mw_status mw_infer_cross_entropy(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *logits = args->inputs[0];
    const mw_layout *target = args->inputs[1];
    MW_TRY(check_indices(target, "target", err));
    if (logits->dims != 2 || logits->sizes[0] != target->sizes[0])
        return MW_FAIL(err, MW_WRONG_SHAPE, "logits must be a matrix with a row for each target");
    return mw_layout_init(result, logits->dtype, 1, logits->sizes, err);
}

mw_status mw_infer_cross_entropy_backward(const mw_op_args *args, mw_layout *result,
                                          mw_error *err) {
    mw_layout losses;
    MW_TRY(mw_infer_cross_entropy(args, &losses, err));
    if (!broadcasts_to(args->inputs[2], &losses))
        return MW_FAIL(err, MW_WRONG_SHAPE, "grad must have one element, or one for each target");
    *result = mw_layout_dense(args->inputs[0]);
    return MW_OK;
}

static bool is_reduction(int64_t number) {
    return number == MW_SUM || number == MW_MIN || number == MW_MAX || number == MW_AVG ||
           number == MW_PROD;
}

mw_status mw_infer_all_reduce(const mw_op_args *args, mw_layout *result, mw_error *err) {
    int64_t reduction = args->ints[0];
    *result = mw_layout_dense(args->inputs[0]);
    if (!is_reduction(reduction))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%" PRId64 " is not a reduction", reduction);
    if (result->dtype != MW_FLOAT32 && (result->dtype != MW_INT64 || reduction == MW_AVG))
        return MW_FAIL(err, MW_WRONG_DTYPE, "self must be float32%s",
                       reduction == MW_AVG ? "" : " or int64");
    return MW_OK;
}
