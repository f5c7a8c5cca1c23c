/* A link's numbered requests, from its welcome to its end. */
#include "api/limits.h"
#include "api/status.h"
#include "server/routing/router.h"

static bool awaits_ack(const Pb__Request *request) {
    return request->kind_case == PB__REQUEST__KIND_CAST ||
           request->kind_case == PB__REQUEST__KIND_CHUNK;
}

void mw_link_run(mw_caller *caller, const Pb__Request *request, mw_bytes data) {
    if (awaits_ack(request))
        mw_sender_expect_ack(caller->link, request->sequence);
    mw_request_run(caller, caller->link, request, data);
}

mw_status mw_link_take(void *context, void *frame, mw_bytes data, mw_error *err) {
    mw_caller *caller = context;
    mw_sender *sender = caller->link;
    const Pb__Request *request = frame;
    if (sender->replaying && request->sequence > sender->sequence)
        sender->sequence = request->sequence - 1;
    if (request->sequence == 0 || request->sequence > sender->sequence + 1)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "request %llu came where %llu was due",
                       (unsigned long long)request->sequence,
                       (unsigned long long)sender->sequence + 1);
    /* Only the agents know whether a message got there, so repeats of those go on to them. Any
     * other request has had its answer on this stream, or will. */
    if (request->sequence > sender->sequence)
        sender->sequence++;
    else if (!awaits_ack(request))
        return MW_OK;
    mw_link_run(caller, request, data);
    return MW_OK;
}

void mw_link_settle(mw_caller *caller) {
    const mw_sender *sender = caller->link;
    if (caller->input_over && HASH_COUNT(sender->requests) == sender->kept &&
        sender->acknowledged >= sender->last_cast)
        mw_caller_close(caller, NULL);
}

void mw_link_end_input(mw_caller *caller) {
    caller->input_over = true;
    if (caller->link->chunk_bytes_due)
        mw_caller_close(caller, &(mw_error){MW_PROTOCOL_ERROR,
                                            "the input ended before an argument's last chunk"});
    else
        mw_link_settle(caller);
}

mw_status mw_link_open(mw_caller *caller, uint64_t id, mw_error *err) {
    MW_TRY(mw_sender_create(caller, id, &caller->link, err));
    caller->link->link = caller;
    Pb__Welcome welcome = PB__WELCOME__INIT;
    welcome.tenant = caller->identity.tenant;
    welcome.role = (char *)mw_role_name(caller->identity.role);
    welcome.window = MW_WINDOW;
    welcome.link = caller->link->id;
    welcome.run = caller->router->run;
    Pb__Response response = PB__RESPONSE__INIT;
    response.kind_case = PB__RESPONSE__KIND_WELCOME;
    response.welcome = &welcome;
    mw_caller_send(caller, &response, (mw_bytes){0});
    return MW_OK;
}
