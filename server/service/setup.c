/* The part of a spawn that says what new procs do before they take actors. The environment
 * variables pass through here and are not kept. */
#include "api/environment.h"
#include "api/term.h"
#include "server/service/state.h"

mw_status mw_setup_plan(mw_mesh_entry *mesh, const Pb__ProcSpec *procs, mw_error *err) {
    mw_stored_module *module = mesh->module;
    size_t length = mw_label_length(procs->setup);
    MW_TRY(
        mw_environment_check((const char *const *)procs->environment, procs->n_environment, err));
    if (procs->setup[length] || length > MW_NAME_MAX)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "the set-up hook \"%.80s\" is not an identifier of at most %d characters",
                       procs->setup, MW_NAME_MAX);
    if (*procs->setup_module)
        MW_TRY(mw_module_find(mesh->tenant, procs->setup_module, &module, err));
    if (length && !module)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the set-up hook \"%s\" needs its module",
                       procs->setup);
    mesh->supplies.hook_module = mw_module_hold(module);
    if ((mesh->supplies.has_workdir = *procs->workdir))
        MW_TRY(mw_folder_find_whole(mesh->tenant, procs->workdir, &mesh->supplies.folder, err));
    return MW_OK;
}

/* A host with no address of its own is the service's machine, which others know by a name. */
static const char *master_address(const mw_route *mesh) {
    const mw_host *first = mw_host_of(mesh->sites[0].hop);
    if (*first->peer.host)
        return first->peer.host;
    for (uint32_t i = 1; i < mesh->site_count; i++)
        if (*mw_host_of(mesh->sites[i].hop)->service_host)
            return mw_host_of(mesh->sites[i].hop)->service_host;
    return "127.0.0.1";
}

Pb__Setup mw_setup_describe(const mw_mesh_entry *mesh, const Pb__ProcSpec *procs) {
    const mw_cargo *module = mw_module_get_cargo(mesh->supplies.hook_module);
    Pb__Setup setup = PB__SETUP__INIT;
    setup.module = module ? module->number : 0;
    setup.hook_optional = true;
    setup.memory = mesh->memory;
    if (!procs)
        return setup;
    setup.environment = procs->environment;
    setup.n_environment = procs->n_environment;
    setup.hook = procs->setup;
    setup.hook_optional = !*procs->setup && !*procs->setup_module;
    setup.network = procs->network;
    if (procs->rank_variables)
        setup.master_address = (char *)master_address(&mesh->route);
    return setup;
}

mw_status mw_setup_supply(mw_mesh_entry *mesh, mw_error *err) {
    mw_stored_module *modules[] = {mesh->module, mesh->supplies.hook_module};
    for (uint32_t i = 0; i < mesh->route.site_count; i++) {
        mw_site *site = &mesh->route.sites[i];
        MW_TRY(mw_ship(mw_host_of(site->hop), mesh->route.id, modules, mesh->supplies.folder,
                       &site->awaits_supplies, err));
    }
    return MW_OK;
}

void mw_setup_pass_on_port(const mw_mesh_entry *mesh, const mw_site *site, Pb__MasterPort *port) {
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_MASTER_PORT;
    order.master_port = port;
    for (uint32_t i = 1; site->first == 0 && i < mesh->route.site_count; i++)
        if (mesh->route.sites[i].hop)
            mw_hop_order(mesh->route.sites[i].hop, &order, (mw_bytes){0});
}
