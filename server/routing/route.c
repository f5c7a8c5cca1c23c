/* Where a mesh's members are, which of them have failed, and the words for them. */
#include "api/status.h"
#include "server/routing/router.h"

#include <stdio.h>
#include <stdlib.h>

mw_status mw_route_add(mw_route *mesh, mw_router *router, uint64_t id, const char *tenant,
                       mw_error *err) {
    mesh->id = id;
    mesh->router = router;
    snprintf(mesh->tenant, sizeof mesh->tenant, "%s", tenant);
    MW_TABLE_ADD(router->routes, id, mesh);
    return MW_TABLE_ADDED(mesh) ? MW_OK : MW_FAIL_MEMORY(err);
}

mw_route *mw_route_find(const mw_router *router, uint64_t id) {
    mw_route *mesh;
    MW_TABLE_FIND(router->routes, id, mesh);
    return mesh;
}

void mw_route_forget_failures(mw_route *mesh) {
    for (mw_failed_members *next; mesh->failures; mesh->failures = next) {
        next = mesh->failures->next;
        free(mesh->failures);
    }
}

void mw_route_remove(mw_route *mesh) {
    char title[MW_TITLE_MAX];
    mw_error stopped;
    mw_error_set(&stopped, MW_STOPPED, "%s was stopped", mw_route_title(mesh, title));
    mw_requests_fail(&mesh->calls, &stopped);
    mw_route_forget_failures(mesh);
    mw_window_clear(&mesh->plain_window);
    HASH_DEL(mesh->router->routes, mesh);
    free(mesh->class.endpoints);
    free(mesh->sites);
}

mw_status mw_route_add_site(mw_route *mesh, mw_hop *hop, const char *host, uint32_t first,
                            uint32_t count, mw_error *err) {
    mw_site *sites = reallocarray(mesh->sites, mesh->site_count + 1, sizeof *sites);
    if (!sites)
        return MW_FAIL_MEMORY(err);
    mesh->sites = sites;
    mw_site *site = &sites[mesh->site_count++];
    *site =
        (mw_site){.hop = hop, .host_number = hop ? hop->number : 0, .first = first, .count = count};
    snprintf(site->host_name, sizeof site->host_name, "%s", host);
    return MW_OK;
}

mw_site *mw_route_site_of(const mw_route *mesh, uint32_t rank) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (rank - mesh->sites[i].first < mesh->sites[i].count)
            return &mesh->sites[i];
    return NULL;
}

mw_site *mw_route_site_on(const mw_route *mesh, const mw_hop *hop) {
    for (uint32_t i = 0; i < mesh->site_count; i++)
        if (mesh->sites[i].hop == hop)
            return &mesh->sites[i];
    return NULL;
}

const mw_failed_members *mw_route_add_failure(mw_route *mesh, uint32_t first, uint32_t count,
                                              const mw_error *error) {
    mw_failed_members *members = malloc(sizeof *members);
    if (!members)
        return NULL;
    *members = (mw_failed_members){first, count, *error, NULL};
    LL_APPEND(mesh->failures, members);
    return members;
}

bool mw_route_remove_failure(mw_route *mesh, uint32_t rank) {
    mw_failed_members **place = &mesh->failures;
    while (*place && ((*place)->first != rank || (*place)->count != 1))
        place = &(*place)->next;
    mw_failed_members *found = *place;
    if (!found)
        return false;
    *place = found->next;
    free(found);
    return true;
}

char *mw_route_title(const mw_route *mesh, char text[MW_TITLE_MAX]) {
    return mw_title_mesh(mesh->name, mesh->id, text);
}

void mw_route_blame(const mw_route *mesh, uint32_t rank, const Pb__Error *cause, mw_error *err) {
    char title[MW_TITLE_MAX];
    mw_failure_describe(mw_route_title(mesh, title), &mesh->shape, rank, cause, err);
}
