/* Views are all inference: the result's layout is the whole of the work. */
#include "api/ops/rows/rows.h"

static mw_status infer_alias(const mw_op_args *args, mw_layout *result, mw_error *err) {
    (void)err;
    *result = ARG(0)->layout;
    return MW_OK;
}

/* A bound of a range as Python reads it. */
static int64_t clamp_bound(int64_t bound, int64_t size) {
    if (bound < 0)
        return bound < -size ? 0 : bound + size;
    return bound > size ? size : bound;
}

static mw_status infer_slice(const mw_op_args *args, mw_layout *result, mw_error *err) {
    uint32_t dim;
    int64_t step = args->ints[3];
    *result = ARG(0)->layout;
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

static mw_status infer_permute(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    uint32_t taken = 0;
    if (args->int_count != self->dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "it takes %u dimensions, not %zu", self->dims,
                       args->int_count);
    *result = *self;
    for (size_t i = 0; i < args->int_count; i++) {
        uint32_t dim;
        MW_TRY(mw_layout_dim(self, args->ints[i], &dim, err));
        if (taken >> dim & 1)
            return MW_FAIL(err, MW_WRONG_SHAPE, "dimension %u is given twice", dim);
        taken |= 1U << dim;
        result->sizes[i] = self->sizes[dim];
        result->strides[i] = self->strides[dim];
    }
    return MW_OK;
}

static mw_status infer_expand(const mw_op_args *args, mw_layout *result, mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    if (args->int_count < self->dims)
        return MW_FAIL(err, MW_WRONG_SHAPE, "it takes at least %u sizes", self->dims);
    size_t added = args->int_count - self->dims;
    for (size_t i = 0; i < args->int_count && i < MW_ARRAY_DIMS_MAX; i++)
        sizes[i] = args->ints[i] == -1 && i >= added ? self->sizes[i - added] : args->ints[i];
    MW_TRY(mw_layout_init(result, self->dtype, args->int_count, sizes, err));
    if (!mw_layout_broadcasts_to(self, result))
        return MW_FAIL(err, MW_WRONG_SHAPE, "only a size of 1 can be expanded");
    for (size_t i = 0; i < result->dims; i++) {
        bool same = i >= added && self->sizes[i - added] == result->sizes[i];
        result->strides[i] = same ? self->strides[i - added] : 0;
    }
    result->offset = self->offset;
    return MW_OK;
}

mw_status mw_infer_new_sizes(const mw_op_args *args, mw_layout *results, mw_error *err) {
    const mw_layout *self = &ARG(0)->layout;
    int64_t count = mw_layout_count(self);
    int64_t sizes[MW_ARRAY_DIMS_MAX];
    int64_t *inferred = NULL;
    for (size_t dim = 0; dim < args->int_count && dim < MW_ARRAY_DIMS_MAX; dim++) {
        sizes[dim] = args->ints[dim];
        if (sizes[dim] == -1 && !inferred) {
            inferred = &sizes[dim];
            *inferred = 1;
        }
    }
    MW_TRY(mw_layout_init(results, self->dtype, args->int_count, sizes, err));
    if (inferred) {
        int64_t given = mw_layout_count(results);
        if (!given)
            return MW_FAIL(err, MW_WRONG_SHAPE, "the size -1 could be anything beside a size 0");
        *inferred = count / given;
        MW_TRY(mw_layout_init(results, self->dtype, args->int_count, sizes, err));
    }
    if (mw_layout_count(results) != count)
        return MW_FAIL(err, MW_WRONG_SHAPE, "the sizes do not make %" PRId64 " elements", count);
    return MW_OK;
}

/* From the last dimension back, each new size is cut from a run of evenly spaced elements. A run
 * that is too short takes in the next old dimension, if that carries on where it ends. */
bool mw_find_view(const mw_layout *self, mw_layout *view) {
    int64_t left = 1;
    int64_t stride = 1;
    uint32_t old = self->dims;
    view->offset = self->offset;
    if (mw_layout_is_dense(self))
        return true;
    for (uint32_t dim = view->dims; dim-- > 0;) {
        while (left % view->sizes[dim]) {
            if (self->sizes[--old] == 1)
                continue;
            if (left == 1)
                stride = self->strides[old];
            else if (self->strides[old] != stride * left)
                return false;
            left *= self->sizes[old];
        }
        view->strides[dim] = stride;
        stride *= view->sizes[dim];
        left /= view->sizes[dim];
    }
    return true;
}

mw_status mw_infer_view(const mw_op_args *args, mw_layout *result, mw_error *err) {
    MW_TRY(mw_infer_new_sizes(args, result, err));
    if (!mw_find_view(&ARG(0)->layout, result))
        return MW_FAIL(err, MW_WRONG_SHAPE, "self is not contiguous enough for that: use reshape");
    return MW_OK;
}

GRADIENT(view_gradient, mw_emit_reshape(b, GRAD, &SAVED(0)->layout))

static mw_symbol *permute_gradient(mw_builder *b, mw_backward *back, size_t input) {
    int64_t inverse[MW_ARRAY_DIMS_MAX];
    for (size_t i = 0; i < back->args->int_count; i++)
        inverse[mw_layout_wrap_dim(&SAVED(input)->layout, back->args->ints[i])] = (int64_t)i;
    return EMIT("permute", IN(GRAD), .ints = inverse, .int_count = back->args->int_count);
}

static mw_symbol *slice_gradient(mw_builder *b, mw_backward *back, size_t input) {
    if (mw_layouts_have_same_sizes(&GRAD->layout, &SAVED(input)->layout))
        return GRAD;
    mw_symbol *whole = mw_emit_full(b, &SAVED(input)->layout, 0);
    OP("copy_", EMIT("slice", IN(whole), SAME_INTS(back->args)), GRAD);
    return whole;
}

/* clang-format off */
#define VIEW .op_class = MW_CLASS_SHAPE, .kind = MW_OP_VIEW, .inputs = {"self"}

const mw_op mw_view_ops[] = {
    {"alias", "self, under another name", VIEW, .infer = infer_alias, .gradient = mw_pass_gradient,
     .sharding = mw_shard_copied},
    {"detach", "A view that gradients do not pass through", VIEW, .infer = infer_alias,
     .no_gradient = true, .sharding = mw_shard_copied},
    {"view", "A view with other sizes, of which one may be -1", VIEW, .list = "sizes",
     .infer = mw_infer_view, .gradient = view_gradient, .sharding = mw_shard_view},
    {"permute", "A view with the dimensions in another order", VIEW, .list = "dims",
     .infer = infer_permute, .gradient = permute_gradient, .sharding = mw_shard_permute},
    {"slice", "A view of a range, as Python's start:end:step; the step is positive", VIEW,
     .ints = {"dim", "start", "end", "step"}, .infer = infer_slice, .gradient = slice_gradient,
     .sharding = mw_shard_slice},
    {"expand", "A view that repeats along sizes of 1 and new first dimensions; -1 keeps a size",
     VIEW, .list = "sizes", .infer = infer_expand, .gradient = mw_pass_gradient,
     .sharding = mw_shard_copied},
    {0},
};
/* clang-format on */
