#include "api/shape.h"

#include "api/term.h"

#include <stdio.h>
#include <string.h>

uint32_t mw_shape_count(const mw_shape *shape) {
    return mw_region_count(&shape->region);
}

size_t mw_shape_dims(const mw_shape *shape) {
    return shape->region.dims;
}

const char *mw_shape_label(const mw_shape *shape, size_t dim) {
    return dim < shape->region.dims ? shape->labels[dim] : NULL;
}

uint32_t mw_shape_size(const mw_shape *shape, size_t dim) {
    return dim < shape->region.dims ? shape->region.sizes[dim] : 0;
}

uint32_t mw_shape_coordinate(const mw_shape *shape, uint32_t rank, size_t dim) {
    if (dim >= shape->region.dims)
        return 0;
    for (size_t inner = dim + 1; inner < shape->region.dims; inner++)
        rank /= shape->region.sizes[inner];
    return rank % shape->region.sizes[dim];
}

static char *format_numbers(const mw_shape *shape, const uint32_t *numbers, char *text) {
    size_t length = 0;
    text[0] = '\0';
    for (size_t dim = 0; dim < shape->region.dims; dim++)
        length += (size_t)snprintf(text + length, MW_SHAPE_TEXT_MAX - length, "%s%s=%u",
                                   dim ? "," : "", shape->labels[dim], numbers[dim]);
    return text;
}

char *mw_shape_format(const mw_shape *shape, char text[MW_SHAPE_TEXT_MAX]) {
    return format_numbers(shape, shape->region.sizes, text);
}

char *mw_shape_format_point(const mw_shape *shape, uint32_t rank, char text[MW_SHAPE_TEXT_MAX]) {
    uint32_t point[MW_DIMS_MAX];
    for (size_t dim = 0; dim < MW_DIMS_MAX; dim++)
        point[dim] = mw_shape_coordinate(shape, rank, dim);
    return format_numbers(shape, point, text);
}

mw_status mw_shape_find(const mw_shape *shape, const char *label, size_t *dim, mw_error *err) {
    label = label ? label : "";
    for (*dim = 0; *dim < shape->region.dims; ++*dim)
        if (strcmp(shape->labels[*dim], label) == 0)
            return MW_OK;
    char text[MW_SHAPE_TEXT_MAX];
    return MW_FAIL(err, MW_INVALID_ARGUMENT, "unknown label \"%.80s\": the mesh has %s", label,
                   shape->region.dims ? mw_shape_format(shape, text) : "no dimensions");
}

void mw_shape_renumber(mw_shape *shape) {
    mw_region *region = &shape->region;
    uint32_t stride = 1;
    region->offset = 0;
    for (uint32_t dim = region->dims; dim-- > 0; stride *= region->sizes[dim])
        region->strides[dim] = (int32_t)stride;
}

mw_status mw_shape_append(mw_shape *shape, const char *label, int64_t size, mw_error *err) {
    label = label ? label : "";
    size_t length = mw_label_length(label);
    size_t dim;
    if (!length || label[length] || length > MW_LABEL_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the label \"%.80s\" is not an identifier of at most %d characters", label,
                       MW_LABEL_MAX);
    if (mw_shape_find(shape, label, &dim, NULL) == MW_OK)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the label \"%s\" is given twice", label);
    if (size < 1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the size of \"%s\" is %lld; the least is 1",
                       label, (long long)size);
    if (shape->region.dims == MW_DIMS_MAX)
        return MW_FAIL(err, MW_TOO_LARGE, "a mesh has at most %d dimensions", MW_DIMS_MAX);
    if (size > MW_RANKS_MAX / mw_shape_count(shape))
        return MW_FAIL(err, MW_TOO_LARGE, "a mesh has at most %u members, and \"%s\" passes that",
                       MW_RANKS_MAX, label);
    dim = shape->region.dims++;
    memcpy(shape->labels[dim], label, length + 1);
    shape->region.sizes[dim] = (uint32_t)size;
    mw_shape_renumber(shape);
    return MW_OK;
}

mw_status mw_shape_parse(mw_shape *shape, const char *text, mw_error *err) {
    *shape = (mw_shape){0};
    for (const char *rest = mw_terms_begin(text); *rest;) {
        mw_term next;
        rest = mw_term_read(rest, &next);
        if (!rest || next.count != 1)
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "\"%.200s\" is not a shape: write sizes, as in host=2,gpu=4", text);
        MW_TRY(mw_shape_append(shape, next.label, next.numbers[0], err));
    }
    return MW_OK;
}
