/* JSON arguments, and the operands that `call` and `cast` share: NAME ENDPOINT [JSON] [--on]. */
#ifndef MW_CLI_MESSAGE_H
#define MW_CLI_MESSAGE_H

#include "client/cli/command.h"

#include <milkweed/value.h>

/* Reads JSON text, or the file that @FILE names (@- is the standard input), or exits. */
mw_value *cli_parse_json(const struct argp_state *state, const char *text);

typedef struct cli_message {
    const char *mesh;
    const char *endpoint;
    const char *on;
    mw_value *argument; /* NULL for null; the caller destroys it */
    cli_operands operands;
} cli_message;

/* Its input is a zeroed cli_message. */
extern const struct argp cli_message_argp;

#endif
