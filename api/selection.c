#include "api/selection.h"

#include "api/status.h"

#include <stdlib.h>
#include <string.h>

static mw_status create_empty(const mw_shape *shape, mw_selection **out, mw_error *err) {
    *out = NULL;
    if (!shape)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the shape is NULL");
    mw_selection *selection = *out = calloc(1, sizeof *selection + mw_shape_count(shape));
    if (!selection)
        return MW_FAIL_MEMORY(err);
    selection->shape = *shape;
    selection->ranks = mw_shape_count(shape);
    mw_shape_renumber(&selection->shape);
    return MW_OK;
}

static void add(mw_selection *selection, uint32_t rank) {
    selection->count += !selection->members[rank];
    selection->members[rank] = 1;
}

static void add_region(mw_selection *selection, const mw_region *region) {
    for (uint32_t index = mw_region_count(region); index-- > 0;)
        add(selection, mw_region_rank(region, index));
}

/* Cuts the spaces off both ends. */
static char *trim(char *text) {
    text += strspn(text, " \t");
    for (size_t length = strlen(text); length && strchr(" \t", text[length - 1]);)
        text[--length] = '\0';
    return text;
}

static mw_status add_slices(mw_selection *selection, char *text, mw_error *err) {
    bool several = strchr(text, '|');
    for (char *part; (part = strsep(&text, "|"));) {
        mw_shape slice;
        part = trim(part);
        /* It would mean every member, which a stray bar is unlikely to. */
        if (several && !*part)
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "a '|' needs a slice on each side, as in host=0|host=1,gpu=0:2");
        if (strcmp(part, "none") == 0)
            continue;
        MW_TRY(mw_shape_slice(&selection->shape, strcmp(part, "all") ? part : "", &slice, err));
        add_region(selection, &slice.region);
    }
    return MW_OK;
}

mw_status mw_selection_parse(const mw_shape *shape, const char *text, mw_selection **out,
                             mw_error *err) {
    MW_TRY(create_empty(shape, out, err));
    char *copy = strdup(text ? text : "");
    mw_status status = copy ? add_slices(*out, copy, err) : MW_FAIL_MEMORY(err);
    free(copy);
    if (status != MW_OK) {
        mw_selection_destroy(*out);
        *out = NULL;
    }
    return status;
}

mw_status mw_selection_create(const mw_shape *shape, const uint32_t *ranks, size_t count,
                              mw_selection **out, mw_error *err) {
    *out = NULL;
    for (size_t i = 0; shape && i < count; i++)
        if (ranks[i] >= mw_shape_count(shape))
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "rank %u is out of range: the shape has %u",
                           ranks[i], mw_shape_count(shape));
    MW_TRY(create_empty(shape, out, err));
    for (size_t i = 0; i < count; i++)
        add(*out, ranks[i]);
    return MW_OK;
}

mw_status mw_selection_of_view(const mw_shape *whole, const mw_shape *view, mw_selection **out,
                               mw_error *err) {
    MW_TRY(create_empty(whole, out, err));
    add_region(*out, &view->region);
    return MW_OK;
}

void mw_selection_destroy(mw_selection *selection) {
    free(selection);
}

/* The members that at least `quorum` of the two have. */
static mw_status combine(const mw_selection *left, const mw_selection *right, int quorum,
                         mw_selection **out, mw_error *err) {
    char shapes[2][MW_SHAPE_TEXT_MAX];
    *out = NULL;
    if (!left || !right)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a selection is NULL");
    mw_shape_format(&left->shape, shapes[0]);
    mw_shape_format(&right->shape, shapes[1]);
    if (strcmp(shapes[0], shapes[1]) != 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the selections are of different shapes, \"%s\" and \"%s\"", shapes[0],
                       shapes[1]);
    MW_TRY(create_empty(&left->shape, out, err));
    for (uint32_t rank = 0; rank < left->ranks; rank++)
        if (left->members[rank] + right->members[rank] >= quorum)
            add(*out, rank);
    return MW_OK;
}

mw_status mw_selection_union(const mw_selection *left, const mw_selection *right,
                             mw_selection **result, mw_error *err) {
    return combine(left, right, 1, result, err);
}

mw_status mw_selection_intersect(const mw_selection *left, const mw_selection *right,
                                 mw_selection **result, mw_error *err) {
    return combine(left, right, 2, result, err);
}

const mw_shape *mw_selection_get_shape(const mw_selection *selection) {
    return &selection->shape;
}

uint32_t mw_selection_count(const mw_selection *selection) {
    return selection->count;
}

bool mw_selection_has(const mw_selection *selection, uint32_t rank) {
    return rank < selection->ranks && selection->members[rank];
}

bool mw_selection_next(const mw_selection *selection, uint32_t *rank) {
    const uint8_t *found = *rank < selection->ranks
                               ? memchr(selection->members + *rank, 1, selection->ranks - *rank)
                               : NULL;
    if (found)
        *rank = (uint32_t)(found - selection->members);
    return found;
}
