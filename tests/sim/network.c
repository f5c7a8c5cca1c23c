#include "tests/sim/network.h"

#include "api/status.h"
#include "tests/sim/tally.h"

#include <stdlib.h>
#include <string.h>
#include <utlist.h>

typedef struct sim_wire {
    sim_end caller, server;
    sim_party acceptance;
    mw_identity identity;
    const char *method;
    uint16_t port;
    bool dialling, cut;
    struct sim_wire *prev, *next;
} sim_wire;

struct mw_listener {
    mw_loop *loop;
    uint16_t port;
    mw_acceptor *acceptor;
    void *context;
    mw_listener *prev, *next;
};

static sim_wire *wires;
static mw_listener *listeners;

mw_status mw_listener_create(mw_listener **listener, mw_loop *loop, mw_address *address,
                             const mw_credentials *credentials, mw_acceptor *acceptor,
                             void *context, mw_error *err) {
    (void)credentials;
    (void)err;
    *listener = sim_allocate(sizeof **listener);
    **listener = (mw_listener){loop, address->port, acceptor, context, NULL, NULL};
    DL_APPEND(listeners, *listener);
    return MW_OK;
}

void mw_listener_close(mw_listener *listener) {
    DL_DELETE(listeners, listener);
    free(listener);
}

static void lose_tail(sim_end *end) {
    mw_outbox kept = {0};
    while (end->arrived.first && !sim_one_in(2))
        mw_outbox_add_parcel(&kept, mw_outbox_take(&end->arrived));
    for (const mw_parcel *lost = end->arrived.first; lost; lost = lost->next)
        COUNT(LOST_BATCHES);
    mw_outbox_clear(&end->arrived);
    end->arrived = kept;
}

static void cut(sim_wire *wire, uint32_t caller_ms, uint32_t server_ms) {
    if (wire->cut)
        return;
    wire->cut = true;
    wire->caller.status.code = MW_OK;
    lose_tail(&wire->caller);
    lose_tail(&wire->server);
    wire->caller.over_at = sim_within(caller_ms);
    wire->server.over_at = sim_within(server_ms);
}

static void free_if_unused(sim_wire *wire) {
    if (wire->dialling || wire->caller.open || wire->server.open)
        return;
    mw_outbox_clear(&wire->caller.arrived);
    mw_outbox_clear(&wire->server.arrived);
    DL_DELETE(wires, wire);
    free(wire);
}

static int64_t at_once(void *unused) {
    (void)unused;
    return 0;
}

static void accept_wire(void *context) {
    sim_wire *wire = context;
    mw_listener *listener = listeners;
    mw_error err;
    while (listener && (listener->port != wire->port || listener->loop->dead))
        listener = listener->next;
    sim_leave(&wire->acceptance);
    wire->dialling = false;
    if (!listener || wire->cut) {
        cut(wire, 0, 0);
        free_if_unused(wire);
        return;
    }
    mw_loop *loop = listener->loop;
    wire->server.daemon = loop;
    wire->server.open = true;
    mw_stream *stream = sim_stream_create(loop, &wire->server, false);
    if (listener->acceptor(listener->context, stream, wire->method, &wire->identity, &err) != MW_OK)
        mw_stream_finish(stream, &err);
    mw_loop_end_turn(loop);
}

sim_end *sim_dial(const mw_loop *daemon, const mw_identity *caller, uint16_t port,
                  const char *method) {
    sim_wire *wire = sim_allocate(sizeof *wire);
    *wire = (sim_wire){.caller = {wire, &wire->server, daemon, .over_at = MW_NEVER, .open = true},
                       .server = {wire, &wire->caller, .over_at = MW_NEVER},
                       .acceptance = {.due = at_once, .act = accept_wire, .context = wire},
                       .identity = *caller,
                       .method = method,
                       .port = port,
                       .dialling = true};
    DL_APPEND(wires, wire);
    sim_join(&wire->acceptance);
    return &wire->caller;
}

/* A ledger may still have the batch, so it travels as a copy. */
void sim_end_send(sim_end *end, mw_parcel *batch) {
    if (end->wire->cut || (end->daemon && end->daemon->dead)) {
        COUNT(LOST_BATCHES);
    } else {
        mw_parcel *copy = sim_allocate(sizeof *copy);
        mw_vector_append(&copy->buffer, batch->buffer.data, batch->buffer.size);
        mw_outbox_add_parcel(&end->other->arrived, copy);
    }
    mw_parcel_destroy(batch);
}

int64_t sim_end_due(const sim_end *end) {
    return end->arrived.first ? 0 : end->over_at;
}

mw_parcel *sim_end_read(sim_end *end) {
    return mw_outbox_take(&end->arrived);
}

void sim_end_cut(sim_end *end) {
    cut(end->wire, 0, 0);
}

void sim_end_close(sim_end *end, const mw_error *status) {
    if (!status || (end->daemon && end->daemon->dead))
        sim_end_cut(end);
    if (status && !end->wire->cut) {
        end->other->status = *status;
        end->other->over_at = 0;
    }
    end->open = false;
    free_if_unused(end->wire);
}

bool sim_network_cut_one(const char *method, uint32_t unnoticed_ms) {
    sim_wire *chosen = NULL;
    uint32_t seen = 0;
    for (sim_wire *wire = wires; wire; wire = wire->next)
        if (!wire->cut && strstr(wire->method, method) && sim_one_in(++seen))
            chosen = wire;
    if (!chosen)
        return false;
    TRACE("FAULT: %s's %s is cut", chosen->identity.name, method);
    uint32_t caller_ms = sim_one_in(4) ? unnoticed_ms : 0;
    cut(chosen, caller_ms, sim_one_in(2) ? unnoticed_ms : 0);
    return true;
}

void sim_network_kill(mw_loop *daemon) {
    daemon->dead = true;
    for (sim_wire *wire = wires; wire; wire = wire->next)
        if (wire->caller.daemon == daemon || wire->server.daemon == daemon)
            cut(wire, 0, 0);
}

bool sim_network_is_whole(void) {
    const sim_wire *wire = wires;
    while (wire && !wire->cut)
        wire = wire->next;
    return !wire;
}
