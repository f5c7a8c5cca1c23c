/* The hosts' replies on their way to the caller. */
#include "api/convert.h"
#include "api/status.h"
#include "api/value_codec.h"
#include "server/routing/router.h"

/* Sends some of a fetched tensor. With `starts`, the bytes begin with the value's head. */
static mw_status send_shard(mw_request *request, mw_bytes bytes, bool starts, bool last,
                            mw_error *err) {
    Pb__FetchResponse response = PB__FETCH_RESPONSE__INIT;
    mw_array array;
    if (starts) {
        MW_TRY(mw_value_decode_tensor_head(&bytes, &array, err));
        response.dtype = (Pb__Dtype)array.dtype;
        response.sizes = array.sizes;
        response.n_sizes = array.dims;
    }
    response.data = mw_binary(bytes);
    mw_request_respond(request, PB__RESPONSE__KIND_FETCH, &response, last);
    return MW_OK;
}

static void finish_fetch(mw_request *request, const Pb__Reply *reply) {
    mw_error err;
    if (reply->error)
        mw_route_blame(request->mesh, request->region.offset, reply->error, &err);
    if (reply->error ||
        send_shard(request, mw_binary_bytes(reply->value), true, true, &err) != MW_OK)
        mw_request_fail(request, &err);
}

void mw_replies_send(void *context, Pb__CallResponse *response) {
    mw_request *request = context;
    if (request->fetch && response->n_replies)
        finish_fetch(request, response->replies[0]);
    else
        mw_request_respond(request, PB__RESPONSE__KIND_CALL, response->n_replies ? response : NULL,
                           !request->gather.missing);
}

static mw_status unexpected(mw_error *err) {
    return MW_FAIL(err, MW_PROTOCOL_ERROR, "the agent answered for a member that was not awaited");
}

mw_status mw_replies_take(mw_request *request, const Pb__CallResponse *replies, mw_error *err) {
    bool expected = true;
    for (size_t i = 0; expected && i < replies->n_replies; i++)
        expected = mw_gather_add(&request->gather, replies->replies[i]);
    if (!request->gather.missing)
        mw_request_close(request);
    return expected ? MW_OK : unexpected(err);
}

mw_status mw_replies_take_part(mw_request *request, Pb__Part *part, mw_bytes data, mw_error *err) {
    if (!mw_gather_awaits(&request->gather, part->rank) ||
        (!request->fetch && !request->caller->link && !request->caller->keeps))
        return unexpected(err);
    if (!request->fetch) {
        Pb__Response response = PB__RESPONSE__INIT;
        response.sequence = request->sequence;
        response.kind_case = PB__RESPONSE__KIND_PART;
        response.part = part;
        mw_caller_send(request->caller, &response, data);
    } else if (send_shard(request, data, part->offset == 0, false, err) != MW_OK) {
        mw_request_fail(request, err);
        mw_request_close(request);
        return MW_OK;
    }
    if (part->offset + data.size == part->size)
        mw_gather_skip(&request->gather, part->rank);
    if (!request->gather.missing)
        mw_request_close(request);
    return MW_OK;
}

void mw_replies_fail_site(mw_request *request, const mw_site *site, const mw_error *cause) {
    Pb__Error error = mw_error_to_pb(cause->code, cause->message, site->host_name);
    uint32_t index;
    for (uint32_t rank = site->first;
         mw_region_next(&request->region, rank, &rank, &index) && rank - site->first < site->count;
         rank++)
        mw_gather_add_error(&request->gather, index, error);
}
