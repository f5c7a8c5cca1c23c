/* Views are all inference: the result's layout is the whole of the work. */
#include "api/ops/infer.h"

#include <inttypes.h>

mw_status mw_infer_alias(const mw_op_args *args, mw_layout *result, mw_error *err) {
    (void)err;
    *result = *args->inputs[0];
    return MW_OK;
}

/* A bound of a range as Python reads it. */
static int64_t clamp_bound(int64_t bound, int64_t size) {
    if (bound < 0)
        return bound < -size ? 0 : bound + size;
    return bound > size ? size : bound;
}

mw_status mw_infer_slice(const mw_op_args *args, mw_layout *result, mw_error *err) {
    uint32_t dim;
    int64_t step = args->ints[3];
    *result = *args->inputs[0];
    if (!result->dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "self has no dimensions");
    MW_TRY(mw_layout_dim(result, args->ints[0], &dim, err));
    if (step < 1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the step is %" PRId64 "; the least is 1", step);
    int64_t start = clamp_bound(args->ints[1], result->sizes[dim]);
    int64_t end = clamp_bound(args->ints[2], result->sizes[dim]);
    result->sizes[dim] = end > start ? (end - start - 1) / step + 1 : 0;
    /* What is never stepped over stays as it is, so that the layout stays within the storage. */
    if (mw_layout_count(result) > 0)
        result->offset += start * result->strides[dim];
    if (result->sizes[dim] > 1)
        result->strides[dim] *= step;
    return MW_OK;
}

mw_status mw_infer_transpose(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = args->inputs[0];
    uint32_t dims[2];
    MW_TRY(mw_layout_dim(self, args->ints[0], &dims[0], err));
    MW_TRY(mw_layout_dim(self, args->ints[1], &dims[1], err));
    *result = *self;
    for (size_t i = 0; i < 2; i++) {
        result->sizes[dims[i]] = self->sizes[dims[1 - i]];
        result->strides[dims[i]] = self->strides[dims[1 - i]];
    }
    return MW_OK;
}

mw_status mw_infer_view(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = args->inputs[0];
    int64_t count = mw_layout_count(self);
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    int64_t *inferred = NULL;
    if (!mw_layout_is_dense(self))
        return MW_FAIL(err, MW_WRONG_SHAPE, "self must be contiguous: clone it first");
    for (size_t dim = 0; dim < args->int_count && dim < MW_ARRAY_DIMS_MAX; dim++) {
        sizes[dim] = args->ints[dim];
        if (sizes[dim] == -1 && !inferred) {
            inferred = &sizes[dim];
            *inferred = 1;
        }
    }
    MW_TRY(mw_layout_init(result, self->dtype, args->int_count, sizes, err));
    if (inferred) {
        int64_t given = mw_layout_count(result);
        if (!given)
            return MW_FAIL(err, MW_WRONG_SHAPE, "the size -1 could be anything beside a size 0");
        *inferred = count / given;
        MW_TRY(mw_layout_init(result, self->dtype, args->int_count, sizes, err));
    }
    if (mw_layout_count(result) != count)
        return MW_FAIL(err, MW_WRONG_SHAPE, "the sizes do not make %" PRId64 " elements", count);
    result->offset = self->offset;
    return MW_OK;
}
