/* What a link and a plain RPC have in common: an end, and the pace of large replies. */
#include "api/limits.h"
#include "server/service/state.h"

#include <stdlib.h>

/* Actors are held back while this much waits to be written. */
#define PACED_BACKLOG (2 * MW_MIB)

enum {
    OWNER_GONE_GRACE_MS = 5000
};

mw_caller *mw_caller_create(mw_service *service, mw_stream *stream, const mw_identity *identity,
                            mw_tenant *tenant) {
    mw_caller *caller = malloc(sizeof *caller);
    if (!caller)
        return NULL;
    *caller =
        (mw_caller){.service = service, .stream = stream, .identity = *identity, .tenant = tenant};
    DL_APPEND(service->callers, caller);
    return caller;
}

static void proceed(const mw_service *service, const Pb__Member *actor) {
    const mw_mesh_entry *mesh = mw_mesh_find(service, actor->mesh);
    const mw_site *site = mesh ? mw_mesh_site_of(mesh, actor->rank) : NULL;
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_PROCEED;
    order.proceed = (Pb__Member *)actor;
    if (site && site->host)
        mw_host_order(site->host, &order, (mw_bytes){0});
}

static void release_receipts(mw_caller *caller) {
    const Pb__Member *actors = (const Pb__Member *)caller->receipts.data;
    for (size_t i = 0; i < caller->receipts.size / sizeof *actors; i++)
        proceed(caller->service, &actors[i]);
    mw_vector_clear(&caller->receipts);
}

void mw_caller_pace(mw_caller *caller, mw_service *service, const Pb__Member *actor) {
    Pb__Member *held = caller && mw_stream_backlog(caller->stream) >= PACED_BACKLOG
                           ? (Pb__Member *)mw_vector_extend(&caller->receipts, sizeof *held)
                           : NULL;
    if (!held) {
        proceed(service, actor);
        return;
    }
    pb__member__init(held);
    held->mesh = actor->mesh;
    held->rank = actor->rank;
}

void mw_caller_on_written(void *context) {
    mw_caller *caller = context;
    if (caller->receipts.size && mw_stream_backlog(caller->stream) < PACED_BACKLOG)
        release_receipts(caller);
}

void mw_caller_on_closed(void *context, const mw_error *cause) {
    mw_caller *caller = context;
    caller->stream = NULL;
    if (caller->request && caller->request->mesh)
        mw_route_withdraw(caller->request);
    mw_caller_close(caller, cause);
}

static void stop_owned_meshes(const mw_sender *link) {
    for (mw_mesh_entry *mesh = link->service->meshes; mesh; mesh = mesh->hh.next)
        if (mesh->owner == link->id && mesh->state != PB__MESH_STATE__MESH_STATE_STOPPING)
            mw_mesh_stop(mesh, OWNER_GONE_GRACE_MS);
}

void mw_caller_close(mw_caller *caller, const mw_error *error) {
    mw_stream_finish(caller->stream, error);
    caller->stream = NULL;
    release_receipts(caller);
    mw_request_destroy(caller->request);
    if (caller->link)
        stop_owned_meshes(caller->link);
    mw_sender_destroy(caller->link);
    DL_DELETE(caller->service->callers, caller);
    free(caller);
}
