/* An agent's options for isolating tenants. */
#ifndef MW_SERVER_SANDBOX_OPTIONS_H
#define MW_SERVER_SANDBOX_OPTIONS_H

#include <argp.h>
#include <stdbool.h>

typedef struct mw_sandbox_options {
    bool isolate, trust_tenants;
} mw_sandbox_options;

/* A child parser, whose input is zeroed options. */
extern const struct argp mw_sandbox_argp;

#endif
