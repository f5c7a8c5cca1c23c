/* An agent's options for isolating tenants. */
#ifndef MW_SERVER_SANDBOX_OPTIONS_H
#define MW_SERVER_SANDBOX_OPTIONS_H

#include <argp.h>
#include <stdbool.h>
#include <stdint.h>

/* How often an option can be repeated. */
#define MW_SANDBOX_REPEATS_MAX 256

typedef struct mw_grant_option {
    const char *tenant; /* NULL for all */
    const char *path;
    bool writable;
} mw_grant_option;

typedef struct mw_uid_range {
    uint32_t first, last;
} mw_uid_range;

/* The texts are those of the command line. */
typedef struct mw_sandbox_options {
    bool isolate, trust_tenants;
    const char *folder;
    const char *cgroup; /* NULL for the agent's own */
    mw_uid_range uids;
    uint64_t proc_memory;
    uint32_t proc_pids;
    double proc_cpus; /* 0 for no limit */

    mw_grant_option grants[MW_SANDBOX_REPEATS_MAX];
    const char *networked[MW_SANDBOX_REPEATS_MAX]; /* tenants, or NULL for all */
    const char *variables[MW_SANDBOX_REPEATS_MAX];
    unsigned grant_count, networked_count, variable_count;
    bool tuned; /* whether there is an option that needs --isolate */
} mw_sandbox_options;

/* A child parser, whose input is zeroed options. */
extern const struct argp mw_sandbox_argp;

#endif
