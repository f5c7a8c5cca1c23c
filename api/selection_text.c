/* From sets of members back to slices. Along each dimension, the coordinates whose rows are equal
 * are gathered into ranges, and each range's row is then divided in the same way. */
#include "api/selection.h"
#include "api/status.h"
#include "api/vector.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    /* ",label=start:end:step" for each dimension */
    SLICE_TEXT_MAX = MW_DIMS_MAX * (MW_LABEL_MAX + 28)
};

#define NO_ROW UINT32_MAX
#define TAKEN (UINT32_MAX - 1)

typedef struct range {
    uint32_t start, count;
    int32_t step;
} range;

typedef struct slice_text {
    char text[SLICE_TEXT_MAX];
    size_t length;
} slice_text;

/* A range that is the whole dimension needs no term. One of count 0 stands for an index. */
static void add_term(slice_text *slice, const mw_shape *shape, size_t dim, range along) {
    if (along.count == shape->region.sizes[dim] && along.step == 1)
        return;
    char *at = slice->text + slice->length;
    int64_t end = along.start + (along.count - INT64_C(1)) * along.step + (along.step > 0 ? 1 : -1);
    at += sprintf(at, "%s%s=%u%s", slice->length ? "," : "", shape->labels[dim], along.start,
                  along.count ? ":" : "");
    if (along.count && end >= 0)
        at += sprintf(at, "%u", (uint32_t)end);
    if (along.count && along.step != 1)
        at += sprintf(at, ":%d", along.step);
    slice->length = (size_t)(at - slice->text);
}

typedef struct rows {
    const uint8_t *members;
    uint32_t count, width;
} rows;

static int compare_contents(const rows *table, uint32_t left, uint32_t right) {
    return memcmp(table->members + (size_t)left * table->width,
                  table->members + (size_t)right * table->width, table->width);
}

static int compare_rows(const void *a, const void *b, void *table) {
    uint32_t left = *(const uint32_t *)a;
    uint32_t right = *(const uint32_t *)b;
    int order = compare_contents(table, left, right);
    return order ? order : (left > right) - (left < right);
}

/* For each row, the next that is equal to it, or NO_ROW. NULL if memory has run out. */
static uint32_t *link_equal_rows(rows table) {
    uint32_t *next = calloc(table.count, 2 * sizeof *next);
    if (!next)
        return NULL;
    uint32_t *sorted = next + table.count;
    for (uint32_t row = 0; row < table.count; row++)
        sorted[row] = row;
    qsort_r(sorted, table.count, sizeof *sorted, compare_rows, &table);
    for (uint32_t i = 0; i < table.count; i++) {
        bool twin = i + 1 < table.count && compare_contents(&table, sorted[i], sorted[i + 1]) == 0;
        next[sorted[i]] = twin ? sorted[i + 1] : NO_ROW;
    }
    return next;
}

/* Takes the evenly spaced equal rows from `start` on. Two that are apart read better as two. */
static range take_range(uint32_t *next, uint32_t start) {
    uint32_t step = next[start] - start;
    uint32_t count = 1;
    for (uint32_t row = start; next[row] != NO_ROW && next[row] - row == step; row = next[row])
        count++;
    if (count == 1 || (count == 2 && step > 1))
        count = step = 1;
    for (uint32_t i = 0; i < count; i++)
        next[start + i * step] = TAKEN;
    return (range){start, count, (int32_t)step};
}

typedef struct walk {
    const mw_shape *shape;
    mw_slice_visitor *visitor;
    void *context;
} walk;

static mw_status divide(const walk *self, const uint8_t *members, size_t dim,
                        const slice_text *outer, mw_error *err) {
    const mw_region *region = &self->shape->region;
    if (dim == region->dims)
        return *members ? self->visitor(outer->text, self->context, err) : MW_OK;
    rows table = {members, region->sizes[dim], (uint32_t)region->strides[dim]};
    uint32_t *next = link_equal_rows(table);
    mw_status status = next ? MW_OK : MW_FAIL_MEMORY(err);
    for (uint32_t row = 0; status == MW_OK && row < table.count; row++) {
        const uint8_t *inner = members + (size_t)row * table.width;
        if (next[row] == TAKEN || !memchr(inner, 1, table.width))
            continue;
        range along = take_range(next, row);
        slice_text slice = *outer;
        along.count -= along.count == 1 && table.count > 1;
        add_term(&slice, self->shape, dim, along);
        status = divide(self, inner, dim + 1, &slice, err);
    }
    free(next);
    return status;
}

mw_status mw_selection_each_slice(const mw_selection *selection, mw_slice_visitor *visitor,
                                  void *context, mw_error *err) {
    if (!selection || !visitor)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the selection or the visitor is NULL");
    return divide(&(walk){&selection->shape, visitor, context}, selection->members, 0,
                  &(slice_text){0}, err);
}

static mw_status append_slice(const char *on, void *context, mw_error *err) {
    mw_vector *text = context;
    on = *on ? on : "all";
    if (text->size)
        text->data[text->size - 1] = '|';
    mw_vector_append(text, on, strlen(on) + 1);
    return text->failed ? MW_FAIL_MEMORY(err) : MW_OK;
}

mw_status mw_selection_format(const mw_selection *selection, char **out, mw_error *err) {
    mw_vector text = {0};
    mw_status status = mw_selection_each_slice(selection, append_slice, &text, err);
    if (status == MW_OK && !text.size)
        status = append_slice("none", &text, err);
    if (status != MW_OK)
        mw_vector_clear(&text);
    *out = (char *)text.data;
    return status;
}

/* The slice that would give the view if any does. */
static slice_text guess_slice(const mw_shape *whole, const mw_shape *view) {
    slice_text slice = {0};
    for (size_t dim = 0, own; dim < whole->region.dims; dim++) {
        range along = {mw_shape_coordinate(whole, view->region.offset, dim), 0, 1};
        if (mw_shape_find(view, whole->labels[dim], &own, NULL) == MW_OK)
            along.count = view->region.sizes[own];
        if (along.count > 1)
            along.step = view->region.strides[own] / whole->region.strides[dim];
        add_term(&slice, whole, dim, along);
    }
    return slice;
}

static bool same_view(const mw_shape *left, const mw_shape *right) {
    const mw_region *a = &left->region;
    const mw_region *b = &right->region;
    bool same = a->offset == b->offset && a->dims == b->dims;
    for (size_t dim = 0; same && dim < a->dims; dim++)
        same = strcmp(left->labels[dim], right->labels[dim]) == 0 &&
               a->sizes[dim] == b->sizes[dim] &&
               (a->sizes[dim] == 1 || a->strides[dim] == b->strides[dim]);
    return same;
}

mw_status mw_view_format(const mw_shape *whole, const mw_shape *view, char **text, mw_error *err) {
    slice_text guess = guess_slice(whole, view);
    mw_shape slice;
    *text = NULL;
    if (mw_shape_slice(whole, guess.text, &slice, NULL) == MW_OK && same_view(&slice, view))
        return (*text = strdup(guess.text)) ? MW_OK : MW_FAIL_MEMORY(err);
    mw_selection *members;
    MW_TRY(mw_selection_of_view(whole, view, &members, err));
    mw_status status = mw_selection_format(members, text, err);
    mw_selection_destroy(members);
    return status;
}
