#include "client/cli/connection.h"
#include "client/cli/rows.h"

static const struct argp_option options[] = {
    {"json", CLI_OPTION_JSON, NULL, 0, "Print a line of JSON for each endpoint", 0},
    {0},
};

static mw_status describe(mw_client *client, const void *input, mw_error *err) {
    static const char *const columns[] = {"name", "argument", "help", NULL};
    const cli_json_request *request = input;
    mw_mesh *mesh;
    mw_value *endpoints = NULL;
    MW_TRY(cli_find(client, request->operands.values[0], NULL, &mesh, err));
    mw_status status = mw_mesh_describe(mesh, &endpoints, err);
    if (status == MW_OK)
        status = cli_rows_print(endpoints, columns, request->json, err);
    mw_value_destroy(endpoints);
    mw_mesh_destroy(mesh);
    return status;
}

int cli_describe(cli_globals *globals, int argc, char **argv) {
    static const struct argp argp = {
        .options = options,
        .parser = cli_parse_json_request,
        .args_doc = "NAME",
        .doc = "Lists a mesh's endpoints, and the arguments that they take."
               "\vIn an argument, t is a boolean, i and I integers, f a number, s and S strings, b "
               "bytes, T a tensor, n null and v anything. A key with ? may be left out."};
    cli_json_request request = {.operands.names = {"NAME"}};
    cli_parse(&argp, &request, globals, argc, argv);
    return cli_run_connected(globals, describe, &request);
}
