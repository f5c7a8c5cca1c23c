#include "client/cli/connection.h"

enum {
    OPTION_GRACE = 0x100,
};

static const struct argp_option options[] = {
    {"grace", OPTION_GRACE, "SECONDS", 0, "Kill the procs after this long (default: 5)", 0},
    {0},
};

struct request {
    cli_operands operands;
    double grace;
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    struct request *request = state->input;
    if (key != OPTION_GRACE)
        return cli_parse_operand(&request->operands, key, arg, state);
    request->grace = cli_parse_seconds(state, "--grace", arg);
    return 0;
}

static mw_status stop(mw_client *client, const void *input, mw_error *err) {
    const struct request *request = input;
    return mw_await(mw_stop_named(client, request->operands.values[0], request->grace), err);
}

int cli_stop(cli_globals *globals, int argc, char **argv) {
    static const struct argp argp = {
        .options = options,
        .parser = parse_option,
        .args_doc = "NAME",
        .doc = "Lets a mesh's actors finish their queues and clean up, and returns when its procs "
               "are gone."};
    struct request request = {.operands.names = {"NAME"}};
    cli_parse(&argp, &request, globals, argc, argv);
    return cli_run_connected(globals, stop, &request);
}
