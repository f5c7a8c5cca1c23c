/* New versions of a live mesh's working directory, one after another. */
#include "api/convert.h"
#include "api/status.h"
#include "server/service/state.h"

#include <stdlib.h>

typedef struct mw_sync {
    mw_folder *folder;   /* held */
    mw_request *request; /* a list of at most one; the sync goes on without it */
    bool begun;
    uint64_t shipped_bytes;
    mw_error failure;
    struct mw_sync *prev, *next;
} mw_sync;

static void destroy(mw_supplies *supplies, mw_sync *sync) {
    DL_DELETE(supplies->syncs, sync);
    mw_folder_release(sync->folder);
    free(sync);
}

static void begin(mw_mesh_entry *mesh, mw_sync *sync) {
    sync->begun = true;
    for (uint32_t i = 0; i < mesh->route.site_count; i++) {
        mw_site *site = &mesh->route.sites[i];
        bool queued = false;
        site->awaits_supplies =
            site->hop && mw_ship(mw_host_of(site->hop), mesh->route.id, (mw_stored_module *[2]){0},
                                 sync->folder, &queued, &sync->failure) == MW_OK;
    }
}

static bool is_under_way(const mw_route *mesh) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (mesh->sites[i].hop && mesh->sites[i].awaits_supplies)
            return true;
    return false;
}

static void conclude(mw_supplies *supplies, mw_sync *sync) {
    Pb__SyncResponse response = PB__SYNC_RESPONSE__INIT;
    response.shipped_bytes = sync->shipped_bytes;
    if (sync->failure.code)
        mw_requests_fail(&sync->request, &sync->failure);
    if (sync->request) {
        mw_request_respond(sync->request, PB__RESPONSE__KIND_SYNC, &response, true);
        mw_request_close(sync->request);
    }
    /* The mesh holds its latest version, so that the next has only its changes to send. */
    mw_folder_release(supplies->folder);
    supplies->folder = mw_folder_hold(sync->folder);
    destroy(supplies, sync);
}

void mw_sync_advance(mw_mesh_entry *mesh) {
    for (mw_sync *sync; (sync = mesh->supplies.syncs) &&
                        mesh->route.state == PB__MESH_STATE__MESH_STATE_RUNNING;) {
        if (!sync->begun)
            begin(mesh, sync);
        if (is_under_way(&mesh->route))
            return;
        conclude(&mesh->supplies, sync);
    }
}

void mw_sync_count(mw_mesh_entry *mesh, uint64_t shipped_bytes) {
    if (mesh->supplies.syncs)
        mesh->supplies.syncs->shipped_bytes += shipped_bytes;
}

void mw_sync_answered(mw_mesh_entry *mesh, mw_site *site, const Pb__Error *error) {
    mw_sync *sync = mesh->supplies.syncs;
    if (!sync || !site->awaits_supplies)
        return;
    site->awaits_supplies = false;
    if (error && !sync->failure.code)
        mw_error_set(&sync->failure, mw_status_from_wire(error->code), "the sync failed on %s: %s",
                     site->host_name, error->message);
    mw_sync_advance(mesh);
}

static mw_status find_procs(const mw_caller *caller, const Pb__Target *target, mw_mesh_entry **mesh,
                            mw_error *err) {
    mw_route *route;
    char title[MW_TITLE_MAX];
    MW_TRY(mw_target_find(caller, target, &route, err));
    MW_TRY(mw_target_check_running(route, target, err));
    if (target->members_case != PB__TARGET__MEMBERS__NOT_SET)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "only a whole mesh can be synced, not a slice");
    *mesh = mw_mesh_of(route)->landlord ? mw_mesh_of(route)->landlord : mw_mesh_of(route);
    if (!(*mesh)->supplies.has_workdir)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the procs of %s have no working directory to sync: spawn them with one",
                       mw_route_title(route, title));
    return MW_OK;
}

mw_status mw_handle_sync(mw_request *request, void *message, mw_error *err) {
    const Pb__SyncRequest *asked = message;
    mw_mesh_entry *mesh;
    MW_TRY(find_procs(request->caller, asked->target, &mesh, err));
    mw_sync *sync = calloc(1, sizeof *sync);
    if (!sync)
        return MW_FAIL_MEMORY(err);
    DL_APPEND(mesh->supplies.syncs, sync);
    mw_status status = mw_folder_find_whole(mesh->tenant, asked->folder, &sync->folder, err);
    if (status == MW_OK)
        status = mw_request_wait(request, &sync->request, err);
    if (status == MW_OK)
        mw_loop_defer(mesh->route.router->loop, &mesh->settle);
    else
        destroy(&mesh->supplies, sync);
    return status;
}

void mw_supplies_clear(mw_mesh_entry *mesh, const mw_error *cause) {
    mw_supplies *supplies = &mesh->supplies;
    while (supplies->syncs) {
        mw_requests_fail(&supplies->syncs->request, cause);
        destroy(supplies, supplies->syncs);
    }
    mw_folder_release(supplies->folder);
    mw_module_release(supplies->hook_module);
}
