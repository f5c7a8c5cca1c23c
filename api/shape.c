#include "api/shape.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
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

static size_t label_length(const char *text) {
    static const char allowed[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    return isdigit((unsigned char)*text) ? 0 : strspn(text, allowed);
}

mw_status mw_shape_append(mw_shape *shape, const char *label, int64_t size, mw_error *err) {
    size_t length = label_length(label);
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

/* One item of a list such as "host=0,gpu=1:3". */
typedef struct term {
    char label[MW_LABEL_MAX + 2]; /* a longer one keeps enough to be refused */
    size_t count;                 /* of numbers that colons set apart */
    bool given[3];
    int64_t numbers[3];
} term;

static const char *skip_spaces(const char *text) {
    return text + strspn(text, " \t");
}

/* Reads a term and its comma. Returns what follows, or NULL if the text is not one. */
static const char *read_term(const char *text, term *out) {
    *out = (term){0};
    size_t length = label_length(text);
    memcpy(out->label, text, length <= MW_LABEL_MAX ? length : MW_LABEL_MAX + 1);
    text = skip_spaces(text + length);
    if (!length || *text != '=')
        return NULL;
    do {
        char *end;
        long long number = strtoll(++text, &end, 10);
        out->given[out->count] = end != text;
        /* Held within what no mesh reaches, so that arithmetic on it cannot overflow. */
        out->numbers[out->count++] = number > INT32_MAX    ? INT32_MAX
                                     : number < -INT32_MAX ? -INT32_MAX
                                                           : number;
        text = skip_spaces(end);
    } while (*text == ':' && out->count < 3);
    if (out->count == 1 && !out->given[0])
        return NULL;
    if (*text == ',' && *skip_spaces(text + 1))
        return skip_spaces(text + 1);
    return *text ? NULL : text;
}

mw_status mw_shape_parse(mw_shape *shape, const char *text, mw_error *err) {
    *shape = (mw_shape){0};
    for (const char *rest = skip_spaces(text ? text : ""); *rest;) {
        term next;
        rest = read_term(rest, &next);
        if (!rest || next.count != 1)
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "\"%.200s\" is not a shape: write sizes, as in host=2,gpu=4", text);
        MW_TRY(mw_shape_append(shape, next.label, next.numbers[0], err));
    }
    return MW_OK;
}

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

static mw_status take_range(mw_shape *shape, size_t dim, const term *range, mw_error *err) {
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
    for (const char *rest = skip_spaces(on ? on : ""); *rest;) {
        term next;
        size_t dim;
        rest = read_term(rest, &next);
        if (!rest)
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
