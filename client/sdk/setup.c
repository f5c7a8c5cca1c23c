#include "client/sdk/setup.h"

#include "api/environment.h"
#include "client/sdk/session.h"
#include "client/sdk/upload.h"

static mw_status refuse_setup(const mw_spawn_options *options, mw_error *err) {
    if ((options->environment && *options->environment) || options->rank_variables ||
        options->setup || options->setup_module || options->workdir || options->memory ||
        options->network)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "these procs are set up already: variables, a hook, a working directory, "
                       "memory and the network are options of the spawn that makes them");
    return MW_OK;
}

static mw_status describe_hook(mw_client *client, const mw_spawn_options *options,
                               const Pb__SpawnRequest *request, char *digest, mw_error *err) {
    /* With no actors, a module can only be there for its hook. */
    const char *module =
        options->setup_module || request->actors ? options->setup_module : options->module;
    if (options->setup) {
        MW_TRY(mw_name_check("set-up hook", options->setup, err));
        request->procs->setup = (char *)options->setup;
    }
    if (module) {
        MW_TRY(mw_upload_module(client, module, digest, err));
        request->procs->setup_module = digest;
    }
    return MW_OK;
}

mw_status mw_setup_describe_procs(mw_client *client, const mw_spawn_options *options,
                                  Pb__SpawnRequest *request, mw_setup_names *names, mw_error *err) {
    if (request->where_case != PB__SPAWN_REQUEST__WHERE_PROCS)
        return refuse_setup(options, err);
    if (!client)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the client is NULL");
    Pb__ProcSpec *procs = request->procs;
    procs->environment = (char **)options->environment;
    while (options->environment && options->environment[procs->n_environment])
        procs->n_environment++;
    MW_TRY(mw_environment_check(options->environment, procs->n_environment, err));
    procs->rank_variables = options->rank_variables;
    procs->memory = options->memory;
    procs->network = options->network;
    MW_TRY(describe_hook(client, options, request, names->module, err));
    if (options->workdir) {
        MW_TRY(mw_upload_folder(client, options->workdir, &names->folder, err));
        procs->workdir = names->folder.name;
    }
    procs->logs = !client->logs.quiet;
    client->logs.wanted = procs->logs;
    return MW_OK;
}
