/* From what a request names to a mesh and its members, and from a member back to words. */
#include "api/convert.h"
#include "api/status.h"
#include "server/service/state.h"

#include <stdio.h>

mw_mesh_entry *mw_mesh_find(const mw_service *service, uint64_t id) {
    mw_mesh_entry *mesh;
    MW_TABLE_FIND(service->meshes, id, mesh);
    return mesh;
}

mw_site *mw_mesh_site_of(const mw_mesh_entry *mesh, uint32_t rank) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (rank - mesh->sites[i].first < mesh->sites[i].count)
            return &mesh->sites[i];
    return NULL;
}

mw_site *mw_mesh_site_on(const mw_mesh_entry *mesh, const mw_host *host) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (mesh->sites[i].host == host)
            return &mesh->sites[i];
    return NULL;
}

char *mw_mesh_title(const mw_mesh_entry *mesh, char text[MW_TITLE_MAX]) {
    return mw_title_mesh(mesh->name, mesh->id, text);
}

void mw_mesh_blame(const mw_mesh_entry *mesh, uint32_t rank, const Pb__Error *cause,
                   mw_error *err) {
    char title[MW_TITLE_MAX];
    mw_failure_describe(mw_mesh_title(mesh, title), &mesh->shape, rank, cause, err);
}

mw_status mw_target_find(const mw_caller *caller, const Pb__Target *target, mw_mesh_entry **mesh,
                         mw_error *err) {
    if (!target || target->mesh_case == PB__TARGET__MESH__NOT_SET)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the request's target names no mesh");
    if (target->mesh_case == PB__TARGET__MESH_NAME)
        return mw_names_find(caller->tenant, target->name, mesh, err);
    mw_mesh_entry *found = mw_mesh_find(caller->service, target->id);
    if (!found || found->tenant != caller->tenant)
        return MW_FAIL(err, MW_NOT_FOUND, "unknown mesh %llu: it has been stopped, or never was",
                       (unsigned long long)target->id);
    *mesh = found;
    return MW_OK;
}

mw_status mw_target_members(const mw_mesh_entry *mesh, const Pb__Target *target, mw_shape *slice,
                            mw_error *err) {
    if (target->members_case == PB__TARGET__MEMBERS_REGION)
        return mw_region_from_pb(target->region, mw_shape_count(&mesh->shape), &slice->region, err);
    return mw_shape_slice(&mesh->shape,
                          target->members_case == PB__TARGET__MEMBERS_ON ? target->on : NULL, slice,
                          err);
}

mw_status mw_target_check_running(const mw_mesh_entry *mesh, const Pb__Target *target,
                                  mw_error *err) {
    char title[MW_TITLE_MAX];
    if (mesh->state == PB__MESH_STATE__MESH_STATE_STOPPING)
        return MW_FAIL(err, MW_STOPPED, "%s is being stopped", mw_mesh_title(mesh, title));
    if (mesh->state != PB__MESH_STATE__MESH_STATE_RUNNING)
        return MW_FAIL(err, MW_UNAVAILABLE, "%s is still starting", mw_mesh_title(mesh, title));
    if (target->incarnation && target->incarnation != mesh->incarnation)
        return MW_FAIL(err, MW_STALE, "%s is at incarnation %u, not %u", mw_mesh_title(mesh, title),
                       mesh->incarnation, target->incarnation);
    return MW_OK;
}
