/* A request, from its arrival to its last response, on either driver. */
#include "api/convert.h"
#include "api/status.h"
#include "server/service/state.h"

#include <stdlib.h>

mw_request *mw_request_create(mw_caller *caller, mw_sender *sender, uint64_t sequence) {
    mw_request *request = malloc(sizeof *request);
    if (!request)
        return NULL;
    *request = (mw_request){.sequence = sequence, .caller = caller, .sender = sender};
    if (!caller->link)
        caller->request = request;
    return request;
}

mw_status mw_request_wait(mw_request *request, mw_request **list, mw_error *err) {
    MW_TABLE_ADD(request->sender->requests, sequence, request);
    if (!MW_TABLE_ADDED(request))
        return MW_FAIL_MEMORY(err);
    request->list = list;
    DL_APPEND(*list, request);
    return MW_OK;
}

void mw_request_leave(mw_request *request) {
    if (!request->list)
        return;
    DL_DELETE(*request->list, request);
    HASH_DEL(request->sender->requests, request);
    request->list = NULL;
}

mw_request *mw_request_find(const mw_sender *sender, uint64_t sequence) {
    mw_request *request = NULL;
    if (sender)
        MW_TABLE_FIND(sender->requests, sequence, request);
    return request;
}

void mw_request_respond(mw_request *request, Pb__Response__KindCase kind, void *message,
                        bool last) {
    if (!request->caller->link) {
        if (message)
            mw_stream_send_message(request->caller->stream, message);
        return;
    }
    Pb__Response response = PB__RESPONSE__INIT;
    response.sequence = request->sequence;
    response.last = last;
    response.cast = request->cast;
    response.kind_case = message ? kind : PB__RESPONSE__KIND__NOT_SET;
    /* Every kind is a pointer in one union. */
    response.call = message;
    mw_link_send(request->caller, &response, (mw_bytes){0});
}

void mw_request_fail(mw_request *request, const mw_error *error) {
    mw_caller *caller = request->caller;
    Pb__Error pb = mw_error_to_pb(error->code, error->message, NULL);
    if (caller->link)
        mw_request_respond(request, PB__RESPONSE__KIND_ERROR, &pb, true);
    else
        caller->failure = *error;
}

void mw_request_destroy(mw_request *request) {
    if (!request)
        return;
    mw_request_leave(request);
    mw_gather_clear(&request->gather);
    free(request);
}

void mw_request_close(mw_request *request) {
    mw_caller *caller = request->caller;
    if (!caller->link) {
        mw_caller_close(caller, caller->failure.code ? &caller->failure : NULL);
        return;
    }
    mw_request_destroy(request);
    if (caller->input_over)
        mw_loop_defer(caller->service->loop, &caller->link->acknowledge);
}
