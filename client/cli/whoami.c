#include "client/cli/admin_call.h"

int cli_whoami(cli_globals *globals, int argc, char **argv) {
    static const struct argp_option options[] = {
        {"json", CLI_OPTION_JSON, NULL, 0, "Print a line of JSON", 0},
        {0},
    };
    static const struct argp argp = {.options = options,
                                     .parser = cli_parse_json_request,
                                     .doc = "Prints who the service takes you for."};
    static const char *const columns[] = {"tenant", "role", "name", "credential", NULL};
    cli_json_request given = {0};
    cli_parse(&argp, &given, globals, argc, argv);
    Pb__WhoAmIRequest request = PB__WHO_AM_IREQUEST__INIT;
    return cli_admin_run(globals, "WhoAmI", &request.base, columns, given.json);
}
