/* The agent's copies of the routes that its actors have needed. */
#include "api/convert.h"
#include "api/status.h"
#include "server/agent/state.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    SWEEP_MS = 1000
};

typedef struct copied_route {
    mw_route route; /* first, so that the agent's routes are these */
    bool gone;
} copied_route;

static void destroy(mw_route *route) {
    mw_route_remove(route);
    free(route);
}

/* The service's word that a mesh has gone may overtake replies from the hosts, which answer every
 * call in any case. So its route stays while it has calls. */
void mw_routes_sweep(void *context) {
    mw_agent *agent = context;
    for (mw_route *route = agent->router.routes, *next; route; route = next) {
        next = route->hh.next;
        if (((copied_route *)route)->gone && route->calls)
            mw_loop_schedule(agent->loop, &agent->sweep, SWEEP_MS);
        else if (((copied_route *)route)->gone)
            destroy(route);
    }
}

static mw_status fill(mw_agent *agent, mw_route *route, const Pb__Route *given, mw_error *err) {
    const Pb__MeshInfo *info = given->info;
    snprintf(route->name, sizeof route->name, "%s", info->name);
    snprintf(route->class.name, sizeof route->class.name, "%s", info->class_name);
    route->incarnation = info->incarnation;
    MW_TRY(mw_shape_from_pb(info->shape, info->n_shape, &route->shape, err));
    for (size_t i = 0; i < given->n_placements; i++) {
        const Pb__Placement *site = given->placements[i];
        mw_hop *hop = site->number ? mw_neighbours_open(agent, site) : NULL;
        if (site->number && !hop)
            return MW_FAIL_MEMORY(err);
        MW_TRY(mw_route_add_site(route, hop, site->host, site->first, site->count, err));
    }
    return MW_OK;
}

/* NULL if that fails, and then the mesh looks unknown. */
static mw_route *create(mw_agent *agent, const Pb__Route *given) {
    copied_route *copy = calloc(1, sizeof *copy);
    mw_route *route = (mw_route *)copy;
    if (!route ||
        mw_route_add(route, &agent->router, given->mesh, given->info->tenant, NULL) != MW_OK) {
        free(route);
        return NULL;
    }
    if (fill(agent, route, given, NULL) == MW_OK)
        return route;
    destroy(route);
    return NULL;
}

static void add_failures(mw_route *route, const Pb__Route *given) {
    for (size_t i = 0; i < given->n_failures; i++) {
        const Pb__Failed *failed = given->failures[i];
        mw_error error;
        if (failed->error && mw_error_from_pb(failed->error, &error) != MW_OK)
            mw_route_add_failure(route, failed->first, failed->count, &error);
    }
}

void mw_routes_ask(mw_agent *agent, uint64_t mesh) {
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_WANT_ROUTE;
    report.want_route = mesh;
    mw_agent_report(agent, &report, (mw_bytes){0});
}

void mw_routes_take(mw_agent *agent, const Pb__Route *given) {
    mw_route *route = mw_route_find(&agent->router, given->mesh);
    if (route && given->n_placements)
        mw_route_forget_failures(route);
    if (!route && given->info && given->n_placements)
        route = create(agent, given);
    for (size_t i = 0; route && i < given->n_recovered; i++)
        mw_route_remove_failure(route, given->recovered[i]);
    if (route)
        add_failures(route, given);
    if (route && given->info && !route->class.endpoint_count) {
        free(route->class.endpoints);
        route->class.endpoints = NULL;
        if (mw_class_info_set_endpoints(&route->class, given->info->endpoints,
                                        given->info->n_endpoints, NULL) != MW_OK)
            route->class.endpoint_count = 0;
    }
    if (route)
        route->state = given->state ? given->state : PB__MESH_STATE__MESH_STATE_STOPPING;
    if (route && !given->state) {
        ((copied_route *)route)->gone = true;
        mw_loop_schedule(agent->loop, &agent->sweep, SWEEP_MS);
    }
    mw_links_resume(agent, given->mesh);
}

void mw_routes_clear(mw_agent *agent) {
    mw_task_cancel(&agent->sweep);
    for (mw_route *route = agent->router.routes, *next; route; route = next) {
        next = route->hh.next;
        destroy(route);
    }
}
