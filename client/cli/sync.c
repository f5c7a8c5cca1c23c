#include "client/cli/connection.h"
#include "client/cli/json.h"

#include <inttypes.h>

static const struct argp_option options[] = {
    {"json", CLI_OPTION_JSON, NULL, 0, "Print the counts as a line of JSON", 0},
    {0},
};

static mw_status report(const mw_value *counts, bool json, mw_error *err) {
    int64_t files, uploaded, bytes;
    MW_TRY(mw_value_read(counts, err, "{files: I, uploaded_files: I, uploaded_bytes: I}", &files,
                         &uploaded, &bytes));
    if (json)
        cli_json_print(stdout, counts);
    else
        printf("uploaded %" PRId64 " of %" PRId64 " files, %" PRId64 " bytes", uploaded, files,
               bytes);
    putchar('\n');
    return MW_OK;
}

static mw_status sync_folder(mw_client *client, const void *input, mw_error *err) {
    const cli_json_request *request = input;
    mw_mesh *mesh;
    mw_value *counts;
    MW_TRY(cli_find(client, request->operands.values[0], NULL, &mesh, err));
    mw_status status = mw_await_value(mw_sync(mesh, request->operands.values[1]), &counts, err);
    if (status == MW_OK)
        status = report(counts, request->json, err);
    mw_value_destroy(counts);
    mw_mesh_destroy(mesh);
    return status;
}

int cli_sync(cli_globals *globals, int argc, char **argv) {
    static const struct argp argp = {
        .options = options,
        .parser = cli_parse_json_request,
        .args_doc = "NAME FOLDER",
        .doc = "Brings the working directory of a mesh that was spawned with --workdir to FOLDER's "
               "contents. Only the files that have changed are sent."};
    cli_json_request request = {.operands.names = {"NAME", "FOLDER"}};
    cli_parse(&argp, &request, globals, argc, argv);
    return cli_run_connected(globals, sync_folder, &request);
}
