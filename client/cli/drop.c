#include "client/cli/connection.h"

#include <milkweed/results.h>

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    return cli_parse_operand(state->input, key, arg, state);
}

static mw_status drop(mw_client *client, const void *input, mw_error *err) {
    const cli_operands *operands = input;
    return mw_await(mw_drop_result(client, operands->values[0]), err);
}

int cli_drop(cli_globals *globals, int argc, char **argv) {
    static const struct argp argp = {
        .parser = parse_option,
        .args_doc = "RESULT",
        .doc =
            "Frees a result that `call --keep` made, and cancels the call if it is still running."};
    cli_operands operands = {.names = {"RESULT"}};
    cli_parse(&argp, &operands, globals, argc, argv);
    return cli_run_connected(globals, drop, &operands);
}
