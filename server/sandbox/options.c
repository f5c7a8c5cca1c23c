#include "server/sandbox/options.h"

static const struct argp_option table[] = {
    {0},
};

const struct argp mw_sandbox_argp = {.options = table};
