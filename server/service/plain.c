/* The driver for the plain RPCs: one request, and then its responses. */
#include "server/service/state.h"

static void on_message(void *context, mw_bytes message) {
    mw_caller *caller = context;
    mw_tenant *tenant = caller->tenant;
    if (caller->request)
        return;
    Pb__Request request = PB__REQUEST__INIT;
    mw_arena arena;
    mw_error err;
    mw_status status = mw_decode(caller->method->descriptor, message, &arena, &request.call, &err);
    if (status == MW_OK && !tenant->plain)
        status = mw_sender_create(caller, &tenant->plain, &err);
    if (status == MW_OK) {
        request.kind_case = (Pb__Request__KindCase)(caller->method - mw_methods);
        request.sequence = ++tenant->plain->sequence;
        mw_method_run(caller, tenant->plain, &request, (mw_bytes){0});
    } else {
        mw_caller_close(caller, &err);
    }
    mw_arena_clear(&arena);
}

static void on_end_of_input(void *context) {
    mw_caller *caller = context;
    if (!caller->request)
        mw_caller_close(caller, &(mw_error){MW_INVALID_ARGUMENT, "the call sent no request"});
}

void mw_plain_open(mw_caller *caller, const mw_method *method) {
    static const mw_stream_handler handler = {.message = on_message,
                                              .end_of_input = on_end_of_input,
                                              .written = mw_caller_on_written,
                                              .closed = mw_caller_on_closed};
    caller->method = method;
    mw_stream_start(caller->stream, &handler, caller);
}
