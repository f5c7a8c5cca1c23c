/* Actors' links, as far as the service has to do with them. Their agents route their messages, and
 * forward the other requests. An actor acts as a member of its mesh's tenant. */
#include "api/convert.h"
#include "api/status.h"
#include "server/service/state.h"

#include <stdlib.h>

typedef struct proxy {
    mw_caller caller;
    mw_host *host;
    uint64_t id, mesh;
} proxy;

static void answer(const mw_host *host, uint64_t link, const Pb__Response *response,
                   mw_bytes data) {
    Pb__Forwarded forwarded = PB__FORWARDED__INIT;
    forwarded.link = link;
    forwarded.response = (Pb__Response *)response;
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_ANSWER;
    order.answer = &forwarded;
    mw_hop_order(&host->hop, &order, data);
}

static void send_response(mw_caller *caller, const Pb__Response *response, mw_bytes data) {
    const proxy *self = (const proxy *)caller;
    /* News about the link comes from its agent. */
    if (response->sequence || response->kind_case == PB__RESPONSE__KIND_LOGS)
        answer(self->host, self->id, response, data);
}

static size_t backlog(const mw_caller *caller) {
    mw_host *host = ((const proxy *)caller)->host;
    size_t bytes = host->stream ? mw_stream_backlog(host->stream) : 0;
    host->backlog_seen |= bytes > 0;
    return bytes;
}

static void finish(mw_caller *caller, const mw_error *error) {
    (void)error;
    free(caller);
}

static const mw_line line = {send_response, backlog, finish};

mw_mesh_entry *mw_proxy_get_mesh(const mw_caller *caller) {
    if (caller->line != &line)
        return NULL;
    return mw_mesh_of(mw_route_find(caller->router, ((const proxy *)caller)->mesh));
}

static mw_status open_proxy(mw_host *host, const Pb__Forwarded *forwarded, mw_caller **caller,
                            mw_error *err) {
    const mw_route *mesh = mw_route_find(host->hop.router, forwarded->mesh);
    if (!mesh || !mw_route_site_on(mesh, &host->hop) || !(forwarded->link & MW_ACTOR_LINK))
        return MW_FAIL(err, MW_STOPPED, "the actor's mesh has been stopped");
    mw_identity identity = {.name = "actor", .role = MW_ROLE_MEMBER};
    memcpy(identity.tenant, mesh->tenant, sizeof identity.tenant);
    proxy *self = malloc(sizeof *self);
    if (!self)
        return MW_FAIL_MEMORY(err);
    *self = (proxy){.host = host, .id = forwarded->link, .mesh = mesh->id};
    mw_caller_open(&self->caller, host->hop.router, &line, &identity);
    mw_status status = mw_link_open(&self->caller, self->id, err);
    if (status == MW_OK)
        *caller = &self->caller;
    else
        mw_caller_close(&self->caller, err);
    return status;
}

static bool is_on(const mw_caller *caller, const mw_host *host) {
    return caller && caller->line == &line && ((const proxy *)caller)->host == host;
}

void mw_proxies_take(mw_host *host, const Pb__Forwarded *forwarded) {
    const mw_sender *sender = mw_sender_find(host->hop.router, forwarded->link);
    mw_caller *caller = sender && is_on(sender->link, host) ? sender->link : NULL;
    mw_error err;
    if (!forwarded->request) {
        if (caller)
            mw_caller_close(caller, NULL);
    } else if (caller || open_proxy(host, forwarded, &caller, &err) == MW_OK) {
        mw_request_run(caller, caller->link, forwarded->request, (mw_bytes){0});
    } else {
        Pb__Error error = mw_error_to_pb(err.code, err.message, NULL);
        Pb__Response refusal = PB__RESPONSE__INIT;
        refusal.sequence = forwarded->request->sequence;
        refusal.last = true;
        refusal.kind_case = PB__RESPONSE__KIND_ERROR;
        refusal.error = &error;
        answer(host, forwarded->link, &refusal, (mw_bytes){0});
    }
}

void mw_proxies_written(void *context) {
    mw_host *host = context;
    if (!host->backlog_seen)
        return;
    host->backlog_seen = false;
    for (mw_caller *caller = host->hop.router->callers, *next; caller; caller = next) {
        next = caller->next;
        if (is_on(caller, host))
            mw_caller_written(caller);
    }
}

void mw_proxies_lose_host(const mw_host *host) {
    for (mw_caller *caller = host->hop.router->callers, *next; caller; caller = next) {
        next = caller->next;
        if (is_on(caller, host))
            mw_caller_close(caller, NULL);
    }
}
