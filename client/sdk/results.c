/* Kept results: from a Fetch's responses to a call's, and their list. */
#include "api/convert.h"
#include "api/decode.h"
#include "api/selection.h"
#include "api/value.h"
#include "client/sdk/call.h"
#include "client/sdk/session.h"

#include <milkweed/results.h>
#include <stdlib.h>

static mw_status read_shapes(const Pb__ResultInfo *info, mw_shape *whole, mw_shape *slice,
                             mw_error *err) {
    MW_TRY(mw_shape_from_pb(info->shape, info->n_shape, whole, err));
    MW_TRY(mw_shape_from_pb(info->slice, info->n_slice, slice, err));
    return mw_region_from_pb(info->region, mw_shape_count(whole), &slice->region, err);
}

/* The handle only names the members in errors, so the mesh need not exist any more. */
static mw_status begin(mw_future *future, const Pb__ResultInfo *info, mw_error *err) {
    mw_shape shape, slice;
    mw_mesh *whole;
    mw_mesh *called = NULL;
    if (!info)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "the service sent a result with no description");
    MW_TRY(read_shapes(info, &shape, &slice, err));
    Pb__MeshInfo mesh = PB__MESH_INFO__INIT;
    mesh.id = info->mesh;
    mesh.name = info->mesh_name;
    mesh.shape = info->shape;
    mesh.n_shape = info->n_shape;
    MW_TRY(mw_mesh_create(future->client, &mesh, &whole, err));
    mw_status status = mw_mesh_create_view(whole, &slice, &called, err);
    if (status == MW_OK)
        status = mw_call_prepare(future, called, (mw_reducer)info->reducer, err);
    mw_mesh_destroy(called);
    mw_mesh_destroy(whole);
    return status;
}

static mw_status read_result(mw_future *future, const Pb__Response *response, mw_bytes data,
                             mw_error *err) {
    MW_TRY(mw_response_expect(response, PB__RESPONSE__KIND_FETCH, err));
    const Pb__FetchResponse *page = response->fetch;
    if (!future->progress)
        MW_TRY(begin(future, page->result, err));
    Pb__CallResponse replies = PB__CALL_RESPONSE__INIT;
    replies.replies = page->replies;
    replies.n_replies = page->n_replies;
    Pb__Response original = *response;
    original.kind_case = page->part ? PB__RESPONSE__KIND_PART : PB__RESPONSE__KIND_CALL;
    if (page->part) {
        original.part = page->part;
        data = mw_binary_bytes(page->data);
    } else {
        original.call = &replies;
    }
    return mw_call_read_response(future, &original, data, err);
}

static mw_status check_request(const mw_client *client, const char *name, mw_error *err) {
    if (!client)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the client is NULL");
    return mw_name_check("result", name, err);
}

mw_future *mw_fetch_result(mw_client *client, const char *name) {
    mw_error err;
    if (check_request(client, name, &err) != MW_OK)
        return mw_future_create_failed(client, &err);
    Pb__FetchRequest fetch = PB__FETCH_REQUEST__INIT;
    fetch.what_case = PB__FETCH_REQUEST__WHAT_RESULT;
    fetch.result = (char *)name;
    mw_future *future = mw_future_create(client, read_result);
    if (future)
        future->cancellable = true;
    return mw_session_start(future, PB__REQUEST__KIND_FETCH, &fetch);
}

mw_future *mw_drop_result(mw_client *client, const char *name) {
    mw_error err;
    if (check_request(client, name, &err) != MW_OK)
        return mw_future_create_failed(client, &err);
    Pb__DropResultRequest drop = PB__DROP_RESULT_REQUEST__INIT;
    drop.name = (char *)name;
    return mw_session_request(client, PB__REQUEST__KIND_DROP_RESULT, &drop, NULL);
}

static mw_status add_description(mw_items *list, const Pb__ResultInfo *info, mw_error *err) {
    static const char *const reducers[] = {"", "sum", "min", "max", "and", "or"};
    mw_shape whole, slice;
    mw_value *item;
    char *on;
    MW_TRY(read_shapes(info, &whole, &slice, err));
    MW_TRY(mw_view_format(&whole, &slice, &on, err));
    mw_status status = mw_value_create(
        &item, err,
        "{name: s, mesh: s, on: s, endpoint: s, reducer: s, state: s, bytes: I, seconds_left: I}",
        info->name, info->mesh_name, *on ? on : "all", info->endpoint,
        reducers[(unsigned)info->reducer <= MW_REDUCE_OR ? info->reducer : 0],
        info->ended ? "ended" : "running", (int64_t)info->bytes, (int64_t)info->seconds_left);
    free(on);
    return status == MW_OK ? mw_items_add(list, item, err) : status;
}

static mw_status read_list(mw_future *future, const Pb__Response *response, mw_bytes data,
                           mw_error *err) {
    (void)data;
    mw_items list = {0};
    mw_status status = mw_response_expect(response, PB__RESPONSE__KIND_LIST_RESULTS, err);
    for (size_t i = 0; status == MW_OK && i < response->list_results->n_results; i++)
        status = add_description(&list, response->list_results->results[i], err);
    return mw_items_finish(&list, status, MW_LIST, &future->value, err);
}

mw_future *mw_list_results(mw_client *client) {
    Pb__ListResultsRequest list = PB__LIST_RESULTS_REQUEST__INIT;
    return mw_session_request(client, PB__REQUEST__KIND_LIST_RESULTS, &list, read_list);
}
