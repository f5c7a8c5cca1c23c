/* A mesh from its orders to its end. It is freed only by its `settle` task, or when it was never
 * started. */
#include "api/convert.h"
#include "api/status.h"
#include "server/daemon/log.h"
#include "server/service/state.h"

#include <stdlib.h>

enum {
    DEFAULT_GRACE_MS = 5000,
    FAILED_SPAWN_GRACE_MS = 1000
};

static void order_everywhere(const mw_mesh_entry *mesh, const Pb__Order *order) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (mesh->sites[i].host)
            mw_host_order(mesh->sites[i].host, order, (mw_bytes){0});
}

void mw_mesh_stop(mw_mesh_entry *mesh, uint32_t grace_ms) {
    for (mw_mesh_entry *other = mesh->hh.next; mesh->guests && other; other = other->hh.next)
        if (other->landlord == mesh)
            mw_mesh_stop(other, grace_ms);
    mesh->state = PB__MESH_STATE__MESH_STATE_STOPPING;
    Pb__StopMesh stop = PB__STOP_MESH__INIT;
    stop.mesh = mesh->id;
    stop.grace_ms = grace_ms;
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_STOP;
    order.stop = &stop;
    order_everywhere(mesh, &order);
    mw_loop_defer(mesh->service->loop, &mesh->settle);
}

static void answer_stop(mw_request *request) {
    Pb__StopResponse response = PB__STOP_RESPONSE__INIT;
    mw_request_respond(request, PB__RESPONSE__KIND_STOP, &response, true);
}

mw_status mw_handle_stop(mw_request *request, void *message, mw_error *err) {
    const Pb__StopRequest *stop = message;
    mw_mesh_entry *mesh;
    if (stop->target && stop->target->members_case != PB__TARGET__MEMBERS__NOT_SET)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "only a whole mesh can be stopped, not a slice");
    mw_status status = mw_target_find(request->caller, stop->target, &mesh, err);
    /* Ids are never reused, so one that is unknown can be taken for stopped. */
    if (status == MW_STOPPED || (status == MW_NOT_FOUND && stop->target &&
                                 stop->target->mesh_case == PB__TARGET__MESH_ID)) {
        answer_stop(request);
        return MW_OK;
    }
    MW_TRY(status);
    MW_TRY(mw_request_wait(request, &mesh->stoppers, err));
    mw_mesh_stop(mesh, stop->grace_ms ? stop->grace_ms : DEFAULT_GRACE_MS);
    return MW_OK;
}

/* The spawn is answered when nothing is left of the mesh. */
static void fail_spawn(mw_mesh_entry *mesh, uint32_t rank, const Pb__Error *cause) {
    if (mesh->state != PB__MESH_STATE__MESH_STATE_STARTING)
        return;
    mw_mesh_blame(mesh, rank, cause, &mesh->spawn_error);
    /* A slow init is no reason to kill procs that other meshes live on. */
    mw_mesh_stop(mesh, mesh->landlord ? UINT32_MAX : FAILED_SPAWN_GRACE_MS);
}

void mw_mesh_started(mw_mesh_entry *mesh, mw_site *site, const Pb__Started *started) {
    if (started->error) {
        fail_spawn(mesh, started->rank, started->error);
        return;
    }
    Pb__Error no_memory = mw_error_to_pb(MW_NO_MEMORY, "the service is out of memory", NULL);
    if (!mesh->class.endpoints && mw_class_info_set_endpoints(&mesh->class, started->endpoints,
                                                              started->n_endpoints, NULL) != MW_OK)
        fail_spawn(mesh, site->first, &no_memory);
    site->started = true;
    mw_loop_defer(mesh->service->loop, &mesh->settle);
}

void mw_mesh_stopped(mw_mesh_entry *mesh, mw_site *site) {
    mw_host *host = site->host;
    host->procs -= mesh->landlord ? 0 : site->count;
    for (uint32_t gpu = 0; gpu < host->gpus; gpu++)
        if (host->gpu_owners[gpu] == mesh->id)
            host->gpu_owners[gpu] = 0;
    site->host = NULL;
    mw_loop_defer(mesh->service->loop, &mesh->settle);
}

void mw_mesh_failed(mw_mesh_entry *mesh, Pb__Failed *failed) {
    fail_spawn(mesh, failed->first, failed->error);
    if (mesh->state != PB__MESH_STATE__MESH_STATE_RUNNING)
        return;
    mw_failed_members *members = malloc(sizeof *members);
    uint32_t news = failed->count;
    for (const mw_failed_members *known = mesh->failures; known; known = known->next)
        news -=
            known->first - failed->first < failed->count && known->count <= news ? known->count : 0;
    mesh->failed += news;
    if (members) {
        *members = (mw_failed_members){.first = failed->first, .count = failed->count};
        mw_mesh_blame(mesh, failed->first, failed->error, &members->error);
        LL_APPEND(mesh->failures, members);
    }
    /* The other members may be waiting for these in a collective. */
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_FAILED;
    order.failed = failed;
    if (*mesh->class.name)
        order_everywhere(mesh, &order);
}

/* The lost agent can give no credit back. */
static void forgive_debts(const mw_mesh_entry *mesh, const mw_site *site) {
    mw_region ranks = {.offset = site->first, .dims = 1, .sizes = {site->count}, .strides = {1}};
    Pb__Region region = mw_region_to_pb(&ranks);
    Pb__Credit credit = PB__CREDIT__INIT;
    credit.mesh = mesh->id;
    credit.region = &region;
    credit.bytes = UINT32_MAX;
    for (mw_sender *sender = mesh->service->senders; sender; sender = sender->hh.next)
        if (sender->tenant == mesh->tenant)
            mw_route_credit(sender, &credit);
}

void mw_mesh_lose_site(mw_mesh_entry *mesh, mw_site *site, const char *cause) {
    mw_error why;
    mw_error_set(&why, MW_HOST_LOST, "the host was lost: %s", cause);
    Pb__Error error = mw_error_to_pb(why.code, why.message, site->host_name);
    Pb__Failed failed = PB__FAILED__INIT;
    failed.mesh = mesh->id;
    failed.first = site->first;
    failed.count = site->count;
    failed.error = &error;
    mw_mesh_stopped(mesh, site);
    mw_mesh_failed(mesh, &failed);
    forgive_debts(mesh, site);
    for (mw_request *call = mesh->calls, *next; call; call = next) {
        next = call->next;
        mw_replies_lose_site(call, site);
        if (!call->gather.missing)
            mw_request_close(call);
    }
}

static void fail_all(mw_request **list, const mw_error *error) {
    while (*list) {
        mw_request_fail(*list, error);
        mw_request_close(*list);
    }
}

void mw_mesh_destroy(mw_mesh_entry *mesh) {
    char title[MW_TITLE_MAX];
    mw_error stopped;
    mw_error_set(&stopped, MW_STOPPED, "%s was stopped", mw_mesh_title(mesh, title));
    fail_all(&mesh->calls, &stopped);
    fail_all(&mesh->spawner, mesh->spawn_error.code ? &mesh->spawn_error : &stopped);
    while (mesh->stoppers) {
        answer_stop(mesh->stoppers);
        mw_request_close(mesh->stoppers);
    }
    if (mesh->landlord) {
        mesh->landlord->guests--;
        mw_loop_defer(mesh->service->loop, &mesh->landlord->settle);
    }
    for (mw_failed_members *members = mesh->failures, *next; members; members = next) {
        next = members->next;
        free(members);
    }
    mw_task_cancel(&mesh->settle);
    mw_names_remove(mesh);
    mw_window_clear(&mesh->plain_window);
    HASH_DEL(mesh->service->meshes, mesh);
    free(mesh->class.endpoints);
    free(mesh->sites);
    free(mesh);
}

void mw_mesh_settle(void *context) {
    mw_mesh_entry *mesh = context;
    bool all_started = true;
    bool all_gone = true;
    for (uint32_t i = 0; i < mesh->site_count; i++) {
        all_started &= mesh->sites[i].started;
        all_gone &= !mesh->sites[i].host;
    }
    if (mesh->state == PB__MESH_STATE__MESH_STATE_STARTING && all_started) {
        mesh->state = PB__MESH_STATE__MESH_STATE_RUNNING;
        if (mesh->spawner) {
            mw_mesh_answer_spawn(mesh, mesh->spawner);
            mw_request_close(mesh->spawner);
        }
    } else if (mesh->state == PB__MESH_STATE__MESH_STATE_STOPPING && all_gone && !mesh->guests) {
        char title[MW_TITLE_MAX];
        mw_log(MW_LOG_INFO, "%s of tenant %s has stopped", mw_mesh_title(mesh, title),
               mesh->tenant->name);
        mw_mesh_destroy(mesh);
    }
}
