#include "client/cli/connection.h"
#include "client/cli/members.h"
#include "client/cli/message.h"

static mw_status cast(mw_client *client, const void *request, mw_error *err) {
    const cli_message *message = request;
    cli_members members;
    mw_status status = cli_members_find(client, message->mesh, message->on, &members, err);
    for (size_t i = 0; status == MW_OK && i < members.count; i++)
        status = mw_cast(members.slices[i], message->endpoint, err, "v", message->argument);
    cli_members_clear(&members);
    return status == MW_OK ? mw_client_flush(client, MW_FOREVER, err) : status;
}

static error_t pass_input(int key, char *arg, struct argp_state *state) {
    (void)arg;
    if (key == ARGP_KEY_INIT)
        state->child_inputs[0] = state->input;
    return ARGP_ERR_UNKNOWN;
}

int cli_cast(cli_globals *globals, int argc, char **argv) {
    static const struct argp_child children[] = {{.argp = &cli_message_argp}, {0}};
    static const struct argp argp = {
        .parser = pass_input,
        .children = children,
        .doc = "Sends a message that wants no reply, and returns when every host has it."};
    cli_message message = {0};
    cli_parse(&argp, &message, globals, argc, argv);
    int status = cli_run_connected(globals, cast, &message);
    mw_value_destroy(message.argument);
    return status;
}
