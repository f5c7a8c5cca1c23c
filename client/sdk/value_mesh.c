#include "client/sdk/value_mesh.h"

#include "api/convert.h"
#include "api/status.h"

#include <stdlib.h>

typedef struct owned_failure {
    mw_failure failure;
    struct owned_failure *next;
    char text[];
} owned_failure;

typedef struct slot {
    mw_value *value;
    const mw_failure *failure;
    uint32_t arrival; /* not this member's: the rank that came in this place */
} slot;

struct mw_value_mesh {
    atomic_size_t references;
    mw_value_mesh *replies; /* itself, unless it is a view */
    mw_shape *view;         /* which of those it has */

    /* The rest is set in a call's own result alone. */
    mw_mesh *slice;
    uint32_t count, filled;
    owned_failure *failures;
    slot slots[];
};

mw_value_mesh *mw_value_mesh_create(const mw_mesh *slice) {
    uint32_t count = mw_shape_count(&slice->shape);
    mw_value_mesh *values = malloc(sizeof *values + count * sizeof(slot));
    if (!values)
        return NULL;
    *values = (mw_value_mesh){
        .references = 1, .replies = values, .slice = mw_mesh_copy(slice), .count = count};
    memset(values->slots, 0, count * sizeof(slot));
    return values;
}

mw_value_mesh *mw_value_mesh_retain(const mw_value_mesh *values) {
    mw_value_mesh *shared = (mw_value_mesh *)values;
    if (shared)
        atomic_fetch_add_explicit(&shared->references, 1, memory_order_relaxed);
    return shared;
}

void mw_value_mesh_destroy(mw_value_mesh *values) {
    if (!values || atomic_fetch_sub_explicit(&values->references, 1, memory_order_acq_rel) > 1)
        return;
    for (uint32_t rank = 0; rank < values->count; rank++)
        mw_value_destroy(values->slots[rank].value);
    for (owned_failure *next; values->failures; values->failures = next) {
        next = values->failures->next;
        free(values->failures);
    }
    if (values->view)
        mw_value_mesh_destroy(values->replies);
    mw_mesh_destroy(values->slice);
    free(values->view);
    free(values);
}

static const mw_failure *add_failure(mw_value_mesh *values, const Pb__Error *error) {
    size_t host_size = strlen(error->host) + 1;
    owned_failure *own = malloc(sizeof *own + strlen(error->message) + 1 + host_size);
    if (!own)
        return NULL;
    char *host = memcpy(stpcpy(own->text, error->message) + 1, error->host, host_size);
    own->failure = (mw_failure){mw_status_from_wire(error->code), own->text, host};
    LL_PREPEND(values->failures, own);
    return &own->failure;
}

static bool has_result(const mw_value_mesh *values, uint32_t rank) {
    return values->slots[rank].value || values->slots[rank].failure;
}

static void put(mw_value_mesh *values, uint32_t rank, const mw_value *value,
                const mw_failure *failure) {
    values->slots[rank].value = mw_value_copy(value);
    values->slots[rank].failure = failure;
    values->slots[values->filled++].arrival = rank;
}

mw_status mw_value_mesh_fill(mw_value_mesh *values, const uint32_t *ranks, size_t count,
                             const mw_value *value, const Pb__Error *error, mw_error *err) {
    const mw_failure *failure = error ? add_failure(values, error) : NULL;
    if (error && !failure)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < count; i++) {
        if (ranks[i] >= values->count || has_result(values, ranks[i]))
            return MW_FAIL(err, MW_PROTOCOL_ERROR, "the service sent a stray reply for rank %u",
                           ranks[i]);
        put(values, ranks[i], failure ? NULL : value, failure);
    }
    return MW_OK;
}

mw_status mw_value_mesh_fill_rest(mw_value_mesh *values, const Pb__Error *error, mw_error *err) {
    const mw_failure *failure = add_failure(values, error);
    for (uint32_t rank = 0; failure && rank < values->count; rank++)
        if (!has_result(values, rank))
            put(values, rank, NULL, failure);
    return failure ? MW_OK : MW_FAIL_MEMORY(err);
}

uint32_t mw_value_mesh_arrival(const mw_value_mesh *values, uint32_t earlier) {
    return earlier < values->filled ? values->slots[earlier].arrival : MW_NO_RANK;
}

bool mw_value_mesh_full(const mw_value_mesh *values) {
    return values->filled == values->count;
}

mw_status mw_value_mesh_check(const mw_value_mesh *values, mw_error *err) {
    const mw_value *value;
    for (uint32_t rank = 0; values->failures && rank < values->count; rank++)
        MW_TRY(mw_value_mesh_get(values, rank, &value, err));
    return MW_OK;
}

const mw_shape *mw_value_mesh_get_shape(const mw_value_mesh *values) {
    return values->view ? values->view : &values->slice->shape;
}

/* Finds a member among the call's replies. */
static mw_status locate(const mw_value_mesh *values, uint32_t rank, uint32_t *index,
                        mw_error *err) {
    uint32_t count = values ? mw_shape_count(mw_value_mesh_get_shape(values)) : 0;
    if (rank >= count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "rank %u is out of range: the value mesh has %u",
                       rank, count);
    *index = values->view ? mw_region_rank(&values->view->region, rank) : rank;
    return MW_OK;
}

static mw_status get_reply(const mw_value_mesh *replies, uint32_t index, const mw_value **value,
                           mw_error *err) {
    const mw_failure *failure = replies->slots[index].failure;
    *value = replies->slots[index].value;
    if (!failure)
        return MW_OK;
    const mw_mesh *whole = replies->slice->whole;
    Pb__Error cause = mw_error_to_pb(failure->code, failure->message, failure->host);
    mw_failure_describe(whole->title, &whole->shape, mw_mesh_base_rank(replies->slice, index),
                        &cause, err);
    return failure->code;
}

mw_status mw_value_mesh_get(const mw_value_mesh *values, uint32_t rank, const mw_value **value,
                            mw_error *err) {
    uint32_t index;
    *value = NULL;
    MW_TRY(locate(values, rank, &index, err));
    return get_reply(values->replies, index, value, err);
}

const mw_failure *mw_value_mesh_get_failure(const mw_value_mesh *values, uint32_t rank) {
    uint32_t index;
    return locate(values, rank, &index, NULL) == MW_OK ? values->replies->slots[index].failure
                                                       : NULL;
}

/* The value mesh's shape, with the call's replies for ranks. */
static mw_status shape_over_replies(const mw_value_mesh *values, mw_shape *shape, mw_error *err) {
    if (!values)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the value mesh is NULL");
    *shape = *mw_value_mesh_get_shape(values);
    if (!values->view)
        mw_shape_renumber(shape);
    return MW_OK;
}

mw_status mw_value_mesh_get_at(const mw_value_mesh *values, const char *point,
                               const mw_value **value, mw_error *err) {
    mw_shape shape;
    *value = NULL;
    MW_TRY(shape_over_replies(values, &shape, err));
    MW_TRY(mw_shape_slice(&shape, point, &shape, err));
    if (mw_shape_dims(&shape) > 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the point has no index for \"%s\"",
                       mw_shape_label(&shape, 0));
    return get_reply(values->replies, shape.region.offset, value, err);
}

static mw_status create_view(const mw_value_mesh *values, const mw_shape *shape,
                             mw_value_mesh **view, mw_error *err) {
    mw_shape *own = malloc(sizeof *own);
    if (!own || !(*view = malloc(sizeof **view))) {
        free(own);
        return MW_FAIL_MEMORY(err);
    }
    *own = *shape;
    **view = (mw_value_mesh){
        .references = 1, .replies = mw_value_mesh_retain(values->replies), .view = own};
    return MW_OK;
}

mw_status mw_value_mesh_slice(const mw_value_mesh *values, const char *on, mw_value_mesh **view,
                              mw_error *err) {
    mw_shape shape;
    *view = NULL;
    MW_TRY(shape_over_replies(values, &shape, err));
    MW_TRY(mw_shape_slice(&shape, on, &shape, err));
    return create_view(values, &shape, view, err);
}

mw_status mw_value_mesh_split(const mw_value_mesh *values, const char *label, const char *into,
                              mw_value_mesh **view, mw_error *err) {
    mw_shape shape;
    *view = NULL;
    MW_TRY(shape_over_replies(values, &shape, err));
    MW_TRY(mw_shape_split(&shape, label, into, &shape, err));
    return create_view(values, &shape, view, err);
}

mw_status mw_value_mesh_flatten(const mw_value_mesh *values, const char *label,
                                mw_value_mesh **view, mw_error *err) {
    mw_shape shape;
    *view = NULL;
    MW_TRY(shape_over_replies(values, &shape, err));
    MW_TRY(mw_shape_flatten(&shape, label, &shape, err));
    return create_view(values, &shape, view, err);
}

mw_status mw_value_mesh_rename(const mw_value_mesh *values, const char *label,
                               const char *new_label, mw_value_mesh **view, mw_error *err) {
    mw_shape shape;
    *view = NULL;
    MW_TRY(shape_over_replies(values, &shape, err));
    MW_TRY(mw_shape_rename(&shape, label, new_label, &shape, err));
    return create_view(values, &shape, view, err);
}
