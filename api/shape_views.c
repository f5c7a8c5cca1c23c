/* Shapes that are made from others. */
#include "api/term.h"

#include <stdlib.h>
#include <string.h>

static void move_offset(mw_region *region, size_t dim, int64_t coordinate) {
    region->offset = (uint32_t)(region->offset + coordinate * region->strides[dim]);
}

static mw_status take_index(mw_shape *shape, size_t dim, int64_t index, mw_error *err) {
    mw_region *region = &shape->region;
    if (index < 0 || index >= region->sizes[dim])
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "index %lld is out of range for \"%s\", whose size is %u", (long long)index,
                       shape->labels[dim], region->sizes[dim]);
    move_offset(region, dim, index);
    for (region->dims--; dim < region->dims; dim++) {
        region->sizes[dim] = region->sizes[dim + 1];
        region->strides[dim] = region->strides[dim + 1];
        memcpy(shape->labels[dim], shape->labels[dim + 1], sizeof shape->labels[dim]);
    }
    return MW_OK;
}

static mw_status take_range(mw_shape *shape, size_t dim, const mw_term *range, mw_error *err) {
    mw_region *region = &shape->region;
    int64_t size = region->sizes[dim];
    int64_t step = range->given[2] ? range->numbers[2] : 1;
    if (step == 0 || range->numbers[0] < 0 || range->numbers[1] < 0)
        return MW_FAIL(
            err, MW_INVALID_ARGUMENT,
            "the range for \"%s\", whose size is %u, has a negative bound or a step of 0",
            range->label, region->sizes[dim]);
    int64_t start = range->given[0] ? range->numbers[0] : step > 0 ? 0 : size - 1;
    int64_t end = range->given[1] ? range->numbers[1] : step > 0 ? size : -1;
    int64_t distance = step > 0 ? (end < size ? end : size) - start : start - end;
    if (start >= size || distance <= 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the range %lld:%lld is empty or out of range for \"%s\", whose size is %u",
                       (long long)start, (long long)end, range->label, region->sizes[dim]);
    move_offset(region, dim, start);
    region->sizes[dim] = (uint32_t)((distance + llabs(step) - 1) / llabs(step));
    if (region->sizes[dim] > 1)
        region->strides[dim] *= (int32_t)step;
    return MW_OK;
}

mw_status mw_shape_slice(const mw_shape *shape, const char *on, mw_shape *slice, mw_error *err) {
    mw_shape result = *shape;
    bool named[MW_DIMS_MAX] = {false};
    for (const char *rest = mw_terms_begin(on); *rest;) {
        mw_term next;
        size_t dim;
        rest = mw_term_read(rest, &next);
        if (!rest || !next.count)
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "\"%.200s\" is not a slice: write indices and ranges, as in "
                           "host=0,gpu=1:3",
                           on);
        MW_TRY(mw_shape_find(shape, next.label, &dim, err));
        if (named[dim])
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "the label \"%s\" is given twice", next.label);
        named[dim] = true;
        MW_TRY(mw_shape_find(&result, next.label, &dim, err));
        MW_TRY(next.count == 1 ? take_index(&result, dim, next.numbers[0], err)
                               : take_range(&result, dim, &next, err));
    }
    *slice = result;
    return MW_OK;
}

/* Gives `out`, which has the new labels and sizes, the old members. */
static void keep_members(mw_shape *out, uint32_t offset, const int32_t *strides) {
    out->region.offset = offset;
    memcpy(out->region.strides, strides, out->region.dims * sizeof *strides);
}

static mw_status append_dims(mw_shape *out, const mw_shape *shape, size_t first, size_t end,
                             mw_error *err) {
    for (size_t dim = first; dim < end; dim++)
        MW_TRY(mw_shape_append(out, shape->labels[dim], shape->region.sizes[dim], err));
    return MW_OK;
}

/* Reads the labels and sizes into which a dimension of `size` is to be divided. */
static mw_status read_parts(const char *label, uint32_t size, const char *into, mw_shape *parts,
                            mw_error *err) {
    size_t inferred = MW_DIMS_MAX;
    for (const char *rest = mw_terms_begin(into); *rest;) {
        mw_term next;
        rest = mw_term_read(rest, &next);
        if (!rest || next.count > 1 || (!next.count && inferred < MW_DIMS_MAX))
            return MW_FAIL(
                err, MW_INVALID_ARGUMENT,
                "\"%.200s\" is not a split: write labels, all but one with sizes, as in dp,pp=4",
                into);
        inferred = next.count ? inferred : mw_shape_dims(parts);
        MW_TRY(mw_shape_append(parts, next.label, next.count ? next.numbers[0] : 1, err));
    }
    uint32_t known = mw_shape_count(parts);
    if (inferred < MW_DIMS_MAX ? size % known != 0 : size != known || !mw_shape_dims(parts))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "\"%s\", whose size is %u, does not split into \"%.200s\"", label, size,
                       into ? into : "");
    if (inferred < MW_DIMS_MAX)
        parts->region.sizes[inferred] = size / known;
    mw_shape_renumber(parts);
    return MW_OK;
}

mw_status mw_shape_split(const mw_shape *shape, const char *label, const char *into, mw_shape *out,
                         mw_error *err) {
    const mw_region *old = &shape->region;
    mw_shape parts = {0};
    mw_shape result = {0};
    size_t dim;
    MW_TRY(mw_shape_find(shape, label, &dim, err));
    MW_TRY(read_parts(label, old->sizes[dim], into, &parts, err));
    size_t count = mw_shape_dims(&parts);
    MW_TRY(append_dims(&result, shape, 0, dim, err));
    MW_TRY(append_dims(&result, &parts, 0, count, err));
    MW_TRY(append_dims(&result, shape, dim + 1, old->dims, err));
    int32_t strides[MW_DIMS_MAX];
    for (size_t at = 0; at < result.region.dims; at++)
        strides[at] = at < dim           ? old->strides[at]
                      : at < dim + count ? old->strides[dim] * parts.region.strides[at - dim]
                                         : old->strides[at - count + 1];
    keep_members(&result, old->offset, strides);
    *out = result;
    return MW_OK;
}

mw_status mw_shape_flatten(const mw_shape *shape, const char *label, mw_shape *out, mw_error *err) {
    const mw_region *old = &shape->region;
    uint32_t count = mw_region_count(old);
    int32_t stride = count > 1 ? (int32_t)mw_region_rank(old, 1) - (int32_t)old->offset : 1;
    int64_t expected = stride;
    for (size_t dim = old->dims; dim-- > 0; expected *= old->sizes[dim])
        if (old->sizes[dim] > 1 && old->strides[dim] != expected)
            return MW_FAIL(
                err, MW_INVALID_ARGUMENT,
                "the slice cannot be flattened: its ranks are not evenly spaced across \"%s\"",
                shape->labels[dim]);
    mw_shape result = {0};
    MW_TRY(mw_shape_append(&result, label, count, err));
    keep_members(&result, old->offset, &stride);
    *out = result;
    return MW_OK;
}

mw_status mw_shape_rename(const mw_shape *shape, const char *label, const char *new_label,
                          mw_shape *out, mw_error *err) {
    mw_shape result = {0};
    size_t dim;
    MW_TRY(mw_shape_find(shape, label, &dim, err));
    MW_TRY(append_dims(&result, shape, 0, dim, err));
    MW_TRY(mw_shape_append(&result, new_label, shape->region.sizes[dim], err));
    MW_TRY(append_dims(&result, shape, dim + 1, shape->region.dims, err));
    keep_members(&result, shape->region.offset, shape->region.strides);
    *out = result;
    return MW_OK;
}
