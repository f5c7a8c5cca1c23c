/* Senders, and the acknowledgement of their casts. A router holds no message: it only combines
 * what the hosts say that they have. */
#include "api/status.h"
#include "server/routing/router.h"

#include <stdlib.h>
#include <sys/random.h>

static mw_mark *mark_of(const mw_sender *sender, const mw_hop *hop) {
    bool there = hop->slot < sender->marks.size / sizeof(mw_mark);
    return there ? (mw_mark *)sender->marks.data + hop->slot : NULL;
}

static uint64_t accepted_everywhere(const mw_sender *sender) {
    const mw_mark *marks = (const mw_mark *)sender->marks.data;
    uint64_t through = sender->last_cast;
    for (size_t slot = 0; slot < sender->marks.size / sizeof *marks; slot++)
        if (marks[slot].accepted < marks[slot].sent && marks[slot].accepted < through)
            through = marks[slot].accepted;
    return through;
}

static void acknowledge(void *context) {
    mw_sender *sender = context;
    if (!sender->holder && !sender->requests) {
        mw_sender_destroy(sender);
        return;
    }
    uint64_t through = accepted_everywhere(sender);
    while (sender->casts && sender->casts->sequence <= through) {
        Pb__CastResponse response = PB__CAST_RESPONSE__INIT;
        mw_request_respond(sender->casts, PB__RESPONSE__KIND__NOT_SET, &response, true);
        mw_request_close(sender->casts);
    }
    if (!sender->link)
        return;
    if (through > sender->acknowledged) {
        Pb__Response response = PB__RESPONSE__INIT;
        response.acknowledged = sender->acknowledged = through;
        mw_caller_send(sender->link, &response, (mw_bytes){0});
    }
    mw_link_settle(sender->link);
}

static void send_pipe(void *context, const Pb__Pipe *frame, mw_bytes data) {
    Pb__Response response = PB__RESPONSE__INIT;
    response.kind_case = PB__RESPONSE__KIND_PIPE;
    response.pipe = (Pb__Pipe *)frame;
    mw_caller_send(((mw_sender *)context)->link, &response, data);
}

mw_status mw_random_id(uint64_t *id, mw_error *err) {
    if (getrandom(id, sizeof *id, 0) != sizeof *id)
        return MW_FAIL_ERRNO(err, "cannot get random bytes");
    *id = *id >> 15 | 1;
    return MW_OK;
}

mw_status mw_sender_create(const mw_caller *caller, uint64_t id, mw_sender **holder,
                           mw_error *err) {
    mw_router *router = caller->router;
    if (id && mw_sender_find(router, id))
        return MW_FAIL(err, MW_ALREADY_EXISTS, "another link has the same id");
    while (!id || mw_sender_find(router, id))
        MW_TRY(mw_random_id(&id, err));
    mw_sender *sender = malloc(sizeof *sender);
    if (!sender)
        return MW_FAIL_MEMORY(err);
    *sender = (mw_sender){.id = id,
                          .router = router,
                          .holder = holder,
                          .pipes = {.send = send_pipe, .context = sender, .link = sender},
                          .acknowledge = {.run = acknowledge, .context = sender}};
    memcpy(sender->tenant, caller->identity.tenant, sizeof sender->tenant);
    MW_TABLE_ADD(router->senders, id, sender);
    if (!MW_TABLE_ADDED(sender)) {
        free(sender);
        return MW_FAIL_MEMORY(err);
    }
    *holder = sender;
    return MW_OK;
}

mw_status mw_sender_restore(const mw_caller *caller, uint64_t id, mw_error *err) {
    mw_sender *sender;
    MW_TRY(mw_sender_create(caller, id, &sender, err));
    sender->holder = NULL;
    sender->replaying = true;
    return MW_OK;
}

mw_sender *mw_sender_find(const mw_router *router, uint64_t id) {
    mw_sender *sender;
    MW_TABLE_FIND(router->senders, id, sender);
    return sender;
}

static void tell_hosts(const mw_sender *sender, Pb__Order__KindCase news) {
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = news;
    /* Each such kind is the sender's number, in one union. */
    order.sender_gone = sender->id;
    for (const mw_hop *hop = sender->router->hops; hop; hop = hop->next)
        if (mark_of(sender, hop) && mark_of(sender, hop)->used)
            mw_hop_order(hop, &order, (mw_bytes){0});
}

void mw_sender_destroy(mw_sender *sender) {
    if (!sender)
        return;
    while (sender->requests)
        mw_request_destroy(sender->requests);
    tell_hosts(sender, PB__ORDER__KIND_SENDER_GONE);
    mw_task_cancel(&sender->acknowledge);
    mw_vector_clear(&sender->marks);
    HASH_DEL(sender->router->senders, sender);
    if (sender->holder)
        *sender->holder = NULL;
    free(sender);
}

void mw_sender_release(mw_sender *sender) {
    if (!sender || !sender->kept) {
        mw_sender_destroy(sender);
        return;
    }
    for (mw_request *request = sender->requests, *next; request; request = next) {
        next = request->hh.next;
        if (!request->caller->keeps)
            mw_request_destroy(request);
    }
    /* A kept call may be behind an unfinished message. */
    tell_hosts(sender, PB__ORDER__KIND_SENDER_CUT);
    mw_sender_catch_up(sender);
    *sender->holder = NULL;
    sender->holder = NULL;
    sender->link = NULL;
}

void mw_sender_abort(mw_sender *sender, const mw_error *cause) {
    for (mw_request *request = sender->requests, *next; request; request = next) {
        next = request->hh.next;
        if (request->caller->keeps)
            mw_caller_close(request->caller, cause);
    }
    if (sender->link) {
        mw_caller_close(sender->link, cause);
        return;
    }
    while (sender->requests)
        mw_caller_close(sender->requests->caller, cause);
    mw_sender_destroy(sender);
}

static mw_mark *make_mark(mw_sender *sender, const mw_hop *hop) {
    while (!mark_of(sender, hop) && !sender->marks.failed)
        mw_vector_append(&sender->marks, &(mw_mark){0}, sizeof(mw_mark));
    sender->marks.failed = false;
    return mark_of(sender, hop);
}

void mw_sender_meet(mw_sender *sender, const mw_hop *hop) {
    mw_mark *mark = make_mark(sender, hop);
    if (mark)
        mark->used = true;
}

void mw_sender_catch_up(mw_sender *sender) {
    if (sender->replaying)
        tell_hosts(sender, PB__ORDER__KIND_SENDER_BACK);
    sender->replaying = false;
}

mw_status mw_sender_prepare(mw_sender *sender, const mw_route *mesh, mw_error *err) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (mesh->sites[i].hop && !make_mark(sender, mesh->sites[i].hop))
            return MW_FAIL_MEMORY(err);
    return MW_OK;
}

void mw_sender_sent(mw_sender *sender, const mw_hop *hop, uint64_t sequence, bool awaits_ack,
                    bool cast) {
    mw_mark *mark = mark_of(sender, hop);
    mark->used = mark->unconfirmed = true;
    if (!awaits_ack || sequence <= mark->sent)
        return;
    if (mark->accepted == mark->sent)
        mark->accepted = sequence - 1;
    mark->sent = sequence;
    mark->last_cast = cast ? sequence : mark->last_cast;
}

void mw_sender_expect_ack(mw_sender *sender, uint64_t sequence) {
    if (sequence > sender->last_cast)
        sender->last_cast = sequence;
    /* No host will answer for one that is refused. */
    mw_loop_defer(sender->router->loop, &sender->acknowledge);
}

void mw_sender_accepted(mw_sender *sender, const mw_hop *hop, uint64_t sequence) {
    mw_mark *mark = mark_of(sender, hop);
    /* A call that crossed its mesh's end is accepted too, in one report with the casts before it.
     */
    if (mark && sequence > mark->accepted)
        mark->accepted = sequence < mark->sent ? sequence : mark->sent;
    mw_loop_defer(sender->router->loop, &sender->acknowledge);
}

void mw_sender_confirm(mw_sender *sender, uint64_t sequence) {
    Pb__Withdraw confirm = PB__WITHDRAW__INIT;
    confirm.sender = sender->id;
    confirm.sequence = sequence;
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_CONFIRM;
    order.confirm = &confirm;
    for (const mw_hop *hop = sender->router->hops; hop; hop = hop->next) {
        mw_mark *mark = mark_of(sender, hop);
        if (!mark || !mark->unconfirmed)
            continue;
        mw_sender_sent(sender, hop, sequence, true, false);
        mark->unconfirmed = false;
        mw_hop_order(hop, &order, (mw_bytes){0});
    }
    mw_sender_expect_ack(sender, sequence);
}

void mw_sender_lose_hop(mw_sender *sender, const mw_hop *hop, const mw_error *cause) {
    mw_mark *mark = mark_of(sender, hop);
    if (!mark)
        return;
    mw_error error;
    mw_error_set(&error, cause->code, "a cast may not have reached host %s: %s", hop->name,
                 cause->message);
    if (sender->link && mark->accepted < mark->last_cast)
        mw_request_fail(
            &(mw_request){.sequence = mark->last_cast, .cast = true, .caller = sender->link},
            &error);
    for (mw_request *cast = sender->casts, *next; cast; cast = next) {
        next = cast->next;
        if (cast->sequence > mark->accepted && cast->sequence <= mark->sent)
            mw_caller_close(cast->caller, &error);
    }
    *mark = (mw_mark){0};
    mw_loop_defer(sender->router->loop, &sender->acknowledge);
}
