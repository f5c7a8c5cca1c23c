#include "client/cli/command.h"

static const cli_command commands[] = {
    {"dev", "Start a throwaway cluster, and run a command against it", cli_dev},
    {"cert", "Make a CA and certificates", cli_cert},
    {0},
};

static const char help[] =
    "Drives meshes of actors and tensors on a Milkweed cluster."
    "\v`milkweed COMMAND --help` describes a command. The exit status is 0 for success, 1 for a "
    "failure and 2 for wrong usage.";

int main(int argc, char **argv) {
    argp_program_version = "milkweed " MW_VERSION;
    argp_err_exit_status = CLI_USAGE;
    return cli_dispatch(commands, help, &(cli_globals){0}, argc, argv);
}
