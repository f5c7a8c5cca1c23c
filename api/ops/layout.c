#include "api/ops/layout.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

static void set_dense_strides(mw_layout *layout) {
    int64_t stride = 1;
    layout->offset = 0;
    for (uint32_t dim = layout->dims; dim-- > 0;) {
        layout->strides[dim] = stride;
        stride *= layout->sizes[dim] ? layout->sizes[dim] : 1;
    }
}

mw_status mw_layout_init(mw_layout *layout, int64_t dtype, size_t dims, const int64_t *sizes,
                         mw_error *err) {
    if (dtype < MW_FLOAT32 || dtype > MW_BOOL8)
        return MW_FAIL(err, MW_WRONG_DTYPE, "%" PRId64 " is not a dtype", dtype);
    if (dims > MW_ARRAY_DIMS_MAX)
        return MW_FAIL(err, MW_WRONG_SHAPE, "a tensor has at most %d dimensions, not %zu",
                       MW_ARRAY_DIMS_MAX, dims);
    *layout = (mw_layout){.dtype = (mw_dtype)dtype, .dims = (uint32_t)dims};
    int64_t span = 1;
    for (size_t dim = 0; dim < dims; dim++) {
        if (sizes[dim] < 0)
            return MW_FAIL(err, MW_WRONG_SHAPE, "the size %" PRId64 " is negative", sizes[dim]);
        if (sizes[dim] &&
            (__builtin_mul_overflow(span, sizes[dim], &span) || span > MW_ELEMENTS_MAX))
            return MW_FAIL(err, MW_TOO_LARGE, "a tensor has at most 2^48 elements");
        layout->sizes[dim] = sizes[dim];
    }
    set_dense_strides(layout);
    return MW_OK;
}

mw_layout mw_layout_dense(const mw_layout *like) {
    mw_layout dense = *like;
    set_dense_strides(&dense);
    return dense;
}

int64_t mw_layout_count(const mw_layout *layout) {
    int64_t count = 1;
    for (uint32_t dim = 0; dim < layout->dims; dim++)
        count *= layout->sizes[dim];
    return count;
}

size_t mw_layout_bytes(const mw_layout *layout) {
    return (size_t)mw_layout_count(layout) * mw_dtype_size(layout->dtype);
}

bool mw_layout_is_dense(const mw_layout *layout) {
    int64_t stride = 1;
    for (uint32_t dim = layout->dims; dim-- > 0; stride *= layout->sizes[dim])
        if (layout->sizes[dim] != 1 && layout->strides[dim] != stride)
            return mw_layout_count(layout) == 0;
    return true;
}

bool mw_layout_is_matrix(const mw_layout *layout) {
    const int64_t *sizes = layout->sizes + layout->dims - 2;
    const int64_t *strides = layout->strides + layout->dims - 2;
    if (strides[0] > INT_MAX || strides[1] > INT_MAX)
        return false;
    return (strides[1] == 1 && strides[0] >= sizes[1]) ||
           (strides[0] == 1 && strides[1] >= sizes[0]);
}

bool mw_layout_repeats(const mw_layout *layout) {
    for (uint32_t dim = 0; dim < layout->dims; dim++)
        if (layout->sizes[dim] > 1 && layout->strides[dim] == 0)
            return mw_layout_count(layout) != 0;
    return false;
}

static int64_t last_place(const mw_layout *layout) {
    int64_t place = layout->offset;
    for (uint32_t dim = 0; dim < layout->dims; dim++)
        place += (layout->sizes[dim] - 1) * layout->strides[dim];
    return place;
}

bool mw_layouts_may_meet(const mw_layout *a, const mw_layout *b) {
    return mw_layout_count(a) && mw_layout_count(b) && a->offset <= last_place(b) &&
           b->offset <= last_place(a);
}

bool mw_layouts_have_same_sizes(const mw_layout *a, const mw_layout *b) {
    return a->dims == b->dims && memcmp(a->sizes, b->sizes, a->dims * sizeof *a->sizes) == 0;
}

bool mw_layouts_coincide(const mw_layout *a, const mw_layout *b) {
    return a->offset == b->offset && mw_layouts_have_same_sizes(a, b) &&
           memcmp(a->strides, b->strides, a->dims * sizeof *a->strides) == 0;
}

int64_t mw_layout_size(const mw_layout *layout, int64_t dim) {
    dim += dim < 0 ? layout->dims : 0;
    return dim >= 0 && dim < layout->dims ? layout->sizes[dim] : 1;
}

bool mw_layout_broadcasts_to(const mw_layout *from, const mw_layout *to) {
    for (int64_t dim = -1; dim >= -(int64_t)from->dims; dim--)
        if (mw_layout_size(from, dim) != 1 && mw_layout_size(from, dim) != mw_layout_size(to, dim))
            return false;
    return from->dims <= to->dims;
}

mw_status mw_layout_broadcast(mw_layout *whole, const mw_layout *part, mw_error *err) {
    if (part->dims > whole->dims) {
        uint32_t added = part->dims - whole->dims;
        memmove(whole->sizes + added, whole->sizes, whole->dims * sizeof *whole->sizes);
        memcpy(whole->sizes, part->sizes, added * sizeof *whole->sizes);
        whole->dims = part->dims;
    }
    int64_t *sizes = whole->sizes + (whole->dims - part->dims);
    for (uint32_t dim = 0; dim < part->dims; dim++) {
        if (sizes[dim] == 1)
            sizes[dim] = part->sizes[dim];
        else if (part->sizes[dim] != 1 && part->sizes[dim] != sizes[dim])
            return MW_FAIL(err, MW_WRONG_SHAPE,
                           "the sizes %" PRId64 " and %" PRId64 " do not broadcast", sizes[dim],
                           part->sizes[dim]);
    }
    return MW_OK;
}

mw_status mw_layout_dim(const mw_layout *layout, int64_t given, uint32_t *dim, mw_error *err) {
    int64_t dims = layout->dims ? layout->dims : 1;
    if (given < -dims || given >= dims)
        return MW_FAIL(err, MW_WRONG_SHAPE,
                       "dimension %" PRId64 " is not between %" PRId64 " and %" PRId64, given,
                       -dims, dims - 1);
    *dim = (uint32_t)(given < 0 ? given + dims : given);
    return MW_OK;
}

char *mw_layout_format(const mw_layout *layout, char text[MW_LAYOUT_TEXT_MAX]) {
    const char *dtype = mw_dtype_name(layout->dtype);
    size_t length = (size_t)snprintf(text, MW_LAYOUT_TEXT_MAX, "%s[", dtype ? dtype : "?");
    for (uint32_t dim = 0; dim < layout->dims && dim < MW_ARRAY_DIMS_MAX; dim++)
        length += (size_t)snprintf(text + length, MW_LAYOUT_TEXT_MAX - length, "%s%" PRId64,
                                   dim ? "," : "", layout->sizes[dim]);
    snprintf(text + length, MW_LAYOUT_TEXT_MAX - length, "]");
    return text;
}
