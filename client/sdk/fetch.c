/* Fetches: from their responses to a tensor value. */
#include "api/limits.h"
#include "api/status.h"
#include "api/value.h"
#include "client/sdk/mesh.h"
#include "client/sdk/session.h"

#include <stdlib.h>

typedef struct shard {
    mw_array array;
    mw_blob *blob;
    size_t received;
} shard;

static void free_shard(void *progress) {
    mw_blob_destroy(((shard *)progress)->blob);
    free(progress);
}

static mw_status begin(mw_future *future, const Pb__FetchResponse *first, mw_error *err) {
    mw_array array = {.dtype = (mw_dtype)first->dtype, .dims = first->n_sizes};
    size_t size;
    for (size_t dim = 0; dim < array.dims && dim < MW_ARRAY_DIMS_MAX; dim++)
        array.sizes[dim] = first->sizes[dim];
    MW_TRY(mw_array_bytes(&array, &size, err));
    if (size >= MW_VALUE_MAX)
        return MW_FAIL(err, MW_TOO_LARGE,
                       "the shard has %zu bytes, and a value is at most 4 GiB: read it by ranges, "
                       "or save it to a file",
                       size);
    shard *self = malloc(sizeof *self);
    mw_blob *blob = self ? mw_blob_create(size) : NULL;
    if (!blob) {
        free(self);
        return MW_FAIL(err, MW_NO_MEMORY, "no memory for a tensor of %zu bytes", size);
    }
    array.data = blob->data;
    *self = (shard){array, blob, 0};
    future->progress = self;
    future->free_progress = free_shard;
    return MW_OK;
}

static mw_status read_response(mw_future *future, const Pb__Response *response, mw_bytes data,
                               mw_error *err) {
    if (!future->progress) {
        MW_TRY(mw_response_expect(response, PB__RESPONSE__KIND_FETCH, err));
        MW_TRY(begin(future, response->fetch, err));
    }
    shard *self = future->progress;
    data = response->kind_case == PB__RESPONSE__KIND_FETCH ? mw_binary_bytes(response->fetch->data)
                                                           : (mw_bytes){0};
    size_t missing = self->blob->size - self->received;
    if (data.size > missing || (response->last && data.size < missing))
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "a fetched tensor's data does not match its sizes");
    if (data.size)
        memcpy(self->blob->data + self->received, data.data, data.size);
    self->received += data.size;
    if (!response->last)
        return MW_OK;
    return mw_value_create_tensor(&future->value, &self->array, (mw_backing){.blob = self->blob},
                                  err);
}

mw_future *mw_fetch(const mw_mesh *engines, uint64_t tensor) {
    if (!engines)
        return mw_mesh_missing();
    const mw_mesh *whole = engines->whole;
    mw_client *client = whole->client;
    mw_future *future = mw_future_create(client, read_response);
    if (!future)
        return NULL;
    future->cancellable = true;
    mw_pb_target target;
    Pb__FetchRequest fetch = PB__FETCH_REQUEST__INIT;
    fetch.target = mw_mesh_to_target(engines, &target);
    fetch.what_case = PB__FETCH_REQUEST__WHAT_TENSOR;
    fetch.tensor = tensor;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_FETCH;
    request.fetch = &fetch;
    mw_region first = {.offset = engines->shape.region.offset};
    mw_error err;
    mw_session_lock(client);
    if (mw_accounts_charge(client, whole->id, mw_shape_count(&whole->shape), &first,
                           MW_MESSAGE_COST, future, &err) != MW_OK ||
        mw_session_send(client, &request, (mw_bytes){0}, future, &err) != MW_OK)
        mw_future_finish(future, err.code, err.message);
    mw_session_unlock(client);
    return future;
}
