#include "server/sandbox/options.h"

enum {
    TRUST_TENANTS = 512
};

static const struct argp_option table[] = {
    {"trust-tenants", TRUST_TENANTS, NULL, 0, "Take several tenants without isolating them", 0},
    {0},
};

static error_t on_option(int key, char *argument, struct argp_state *state) {
    mw_sandbox_options *options = state->input;
    (void)argument;
    if (key != TRUST_TENANTS)
        return ARGP_ERR_UNKNOWN;
    options->trust_tenants = true;
    return 0;
}

const struct argp mw_sandbox_argp = {.options = table, .parser = on_option};
