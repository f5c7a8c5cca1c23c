#include "client/sdk/pipe.h"

#include "api/clock.h"
#include "api/convert.h"
#include "api/status.h"

static void transmit(mw_client *client, Pb__Pipe *frame, mw_bytes data) {
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_PIPE;
    request.pipe = frame;
    /* If this fails the link is closing, and its pipes with it. */
    if (mw_session_send(client, &request, data, NULL, NULL) != MW_OK)
        return;
}

static void transmit_error(mw_client *client, Pb__Pipe frame, const mw_error *cause) {
    Pb__Error error = mw_error_to_pb(cause->code, cause->message, NULL);
    /* A close and a failure are one pointer in a union. */
    frame.close = &error;
    transmit(client, &frame, (mw_bytes){0});
}

Pb__Pipe mw_pipe_begin(const mw_pipe *pipe, Pb__Pipe__KindCase kind) {
    return mw_pipe_frame(pipe->id.key, pipe->id.acceptor, kind);
}

void mw_pipe_send(mw_pipe *pipe, Pb__Pipe *frame, mw_bytes data) {
    pipe->owed += mw_pipe_cost(frame, data.size);
    if (pipe->open)
        transmit(pipe->client, frame, data);
}

void mw_pipe_send_failure(mw_pipe *pipe, const mw_error *failure) {
    Pb__Error error = mw_error_to_pb(failure->code, failure->message, NULL);
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_FAILURE);
    frame.failure = &error;
    mw_pipe_send(pipe, &frame, (mw_bytes){0});
}

void mw_pipe_credit(mw_pipe *pipe, uint64_t bytes) {
    pipe->uncredited += bytes;
    if (pipe->uncredited < pipe->window / (MW_WINDOW / MW_CREDIT_STEP))
        return;
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_CREDIT);
    frame.credit = pipe->uncredited;
    pipe->uncredited = 0;
    mw_pipe_send(pipe, &frame, (mw_bytes){0});
}

static void end(mw_pipe *pipe, const mw_error *cause) {
    mw_client *client = pipe->client;
    HASH_DEL(client->pipes, pipe);
    pipe->open = false;
    pipe->closed = *cause;
    if (pipe->handler->closed)
        pipe->handler->closed(pipe);
    mw_session_notify(client);
}

void mw_pipe_close(mw_pipe *pipe, const mw_error *cause) {
    if (!pipe->open)
        return;
    transmit_error(pipe->client, mw_pipe_begin(pipe, PB__PIPE__KIND_CLOSE), cause);
    end(pipe, cause);
}

void mw_pipes_close_all(mw_client *client, const mw_error *cause) {
    while (client->pipes)
        mw_pipe_close(client->pipes, cause);
    for (mw_inlet *inlet = client->inlets, *next; inlet; inlet = next) {
        next = inlet->hh.next;
        if (inlet->orphaned)
            inlet->orphaned(inlet);
    }
}

static mw_status add(mw_pipe *pipe, mw_client *client, mw_pipe_key key, bool acceptor,
                     const mw_pipe_handler *handler, mw_error *err) {
    *pipe = (mw_pipe){
        .id = {key, acceptor}, .client = client, .handler = handler, .closed = client->closed};
    if (!client->closed.code)
        MW_TABLE_ADD(client->pipes, id, pipe);
    pipe->open = MW_TABLE_ADDED(pipe);
    if (pipe->open)
        return MW_OK;
    if (!pipe->closed.code)
        mw_error_set(&pipe->closed, MW_NO_MEMORY, "out of memory");
    return MW_FAIL(err, pipe->closed.code, "%s", pipe->closed.message);
}

static bool is_answered(const mw_client *client, const void *context) {
    const mw_pipe *pipe = context;
    (void)client;
    return pipe->accepted || !pipe->open;
}

mw_status mw_pipe_dial(mw_pipe *pipe, mw_client *client, const Pb__Address *address,
                       const mw_pipe_handler *handler, mw_error *err) {
    const mw_home *home = client->home;
    MW_TRY(
        add(pipe, client, (mw_pipe_key){client->link, client->sequence + 1}, false, handler, err));
    Pb__Whereabouts actor = PB__WHEREABOUTS__INIT;
    Pb__Dial dial = PB__DIAL__INIT;
    dial.address = (Pb__Address *)address;
    if (home) {
        actor.rank = home->rank;
        actor.host = (char *)home->host;
        actor.procs = home->procs;
        dial.actor = &actor;
    }
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_DIAL);
    frame.dial = &dial;
    mw_pipe_send(pipe, &frame, (mw_bytes){0});
    if (!mw_session_wait(client, is_answered, pipe, mw_deadline(client->patience))) {
        mw_pipe_close(pipe, &(mw_error){MW_STOPPED, "it was given up"});
        mw_error_set(&pipe->closed, pipe->deferred ? MW_MAILBOX_FULL : MW_TIMEOUT, "%s %g seconds",
                     pipe->deferred ? "its channel has been full for"
                                    : "its owner has not answered in",
                     client->patience);
    }
    return pipe->open ? MW_OK : MW_FAIL(err, pipe->closed.code, "%s", pipe->closed.message);
}

mw_status mw_pipe_take(mw_pipe *pipe, mw_client *client, mw_pipe_key key,
                       const mw_pipe_handler *handler, mw_error *err) {
    return add(pipe, client, key, true, handler, err);
}

static void note_accept(mw_pipe *pipe, const Pb__Accept *accept) {
    uint64_t most = pipe->client->window;
    pipe->accepted = true;
    pipe->window = accept->window && accept->window < most ? accept->window : most;
}

void mw_pipe_accept(mw_pipe *pipe, Pb__Accept *accept) {
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_ACCEPT);
    frame.accept = accept;
    note_accept(pipe, accept);
    mw_pipe_send(pipe, &frame, (mw_bytes){0});
}

void mw_pipe_defer(mw_pipe *pipe) {
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_FULL);
    frame.full = true;
    mw_pipe_send(pipe, &frame, (mw_bytes){0});
}

static bool has_room(const mw_client *client, const void *context) {
    const mw_pipe *pipe = context;
    (void)client;
    return !pipe->open || pipe->owed < pipe->window;
}

mw_status mw_pipe_await_room(mw_pipe *pipe, mw_error *err) {
    mw_client *client = pipe->client;
    if (!has_room(client, pipe) &&
        !mw_session_wait(client, has_room, pipe, mw_deadline(client->patience)))
        return MW_FAIL(err, MW_MAILBOX_FULL,
                       "the receiver has had 8 MiB waiting, or a full channel, for %g seconds",
                       client->patience);
    return pipe->open ? MW_OK : MW_FAIL(err, pipe->closed.code, "%s", pipe->closed.message);
}

mw_status mw_inlet_open(mw_inlet *inlet, mw_client *client, Pb__Address *address, mw_error *err) {
    if (client->closed.code)
        return MW_FAIL(err, client->closed.code, "%s", client->closed.message);
    inlet->number = ++client->last_inlet;
    MW_TABLE_ADD(client->inlets, number, inlet);
    if (!MW_TABLE_ADDED(inlet)) {
        inlet->number = 0;
        return MW_FAIL_MEMORY(err);
    }
    client->watched += inlet->prompt;
    mw_session_keep_moving(client);
    pb__address__init(address);
    address->number = inlet->number;
    if (client->home) {
        address->mesh = client->home->mesh;
        address->rank = client->home->rank;
    } else {
        address->link = client->link;
    }
    return MW_OK;
}

void mw_inlet_close(mw_inlet *inlet, mw_client *client) {
    if (!inlet->number)
        return;
    HASH_DEL(client->inlets, inlet);
    client->watched -= inlet->prompt;
    inlet->number = 0;
}

static void on_dial(mw_client *client, mw_pipe_key key, const Pb__Dial *dial) {
    mw_inlet *inlet = NULL;
    mw_error err;
    if (dial->address)
        MW_TABLE_FIND(client->inlets, dial->address->number, inlet);
    if (!inlet)
        mw_error_set(&err, MW_STOPPED, "its owner has closed it");
    if (!inlet || inlet->dialled(inlet, key, dial, &err) != MW_OK)
        transmit_error(client, mw_pipe_frame(key, true, PB__PIPE__KIND_CLOSE), &err);
}

static mw_status take_frame(mw_pipe *pipe, const Pb__Pipe *frame, mw_bytes data, mw_error *err) {
    bool awaits_answer = !pipe->accepted && !pipe->id.acceptor;
    if (awaits_answer && frame->kind_case == PB__PIPE__KIND_FULL) {
        pipe->deferred = true;
        return MW_OK;
    }
    if (awaits_answer && frame->kind_case == PB__PIPE__KIND_ACCEPT)
        note_accept(pipe, frame->accept);
    if (!pipe->accepted)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "a frame came before the pipe was accepted");
    return pipe->handler->frame ? pipe->handler->frame(pipe, frame, data, err) : MW_OK;
}

void mw_pipes_receive(mw_client *client, const Pb__Pipe *frame, mw_bytes data) {
    uint64_t id[] = {frame->opener, frame->number, !frame->back};
    mw_pipe *pipe;
    mw_error err;
    MW_TABLE_FIND(client->pipes, id, pipe);
    if (!pipe) {
        if (frame->kind_case == PB__PIPE__KIND_DIAL)
            on_dial(client, (mw_pipe_key){frame->opener, frame->number}, frame->dial);
    } else if (frame->kind_case == PB__PIPE__KIND_CLOSE) {
        mw_error_from_pb(frame->close, &err);
        end(pipe, &err);
    } else if (frame->kind_case == PB__PIPE__KIND_CREDIT) {
        pipe->owed -= frame->credit < pipe->owed ? frame->credit : pipe->owed;
    } else if (take_frame(pipe, frame, data, &err) != MW_OK) {
        mw_pipe_close(pipe, &err);
    }
}
