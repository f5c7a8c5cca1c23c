#include "server/sandbox/options.h"

#include "api/name.h"
#include "api/size.h"
#include "api/term.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum {
    ISOLATE = 512,
    TRUST_TENANTS,
    SANDBOX_DIR,
    UIDS,
    CGROUP,
    PROC_MEMORY,
    PROC_CPUS,
    PROC_PIDS,
    GRANT_READ,
    GRANT_WRITE,
    ALLOW_NETWORK,
    PASS_ENV,
};

enum {
    UID_LEAST = 1000,
    PIDS_MOST = 1 << 22
};

static const struct argp_option table[] = {
    {NULL, 0, NULL, 0, "The agent's tenants:", 0},
    {"isolate", ISOLATE, NULL, 0, "Put each mesh in a sandbox; needs root", 0},
    {"trust-tenants", TRUST_TENANTS, NULL, 0, "Take several tenants without isolating them", 0},
    {"sandbox-dir", SANDBOX_DIR, "FOLDER", 0,
     "Where the tenants' uids are recorded; /var/lib/milkweed-sandbox by default", 0},
    {"uids", UIDS, "FIRST-LAST", 0, "The tenants' uids; 1900000000-1900065535 by default", 0},
    {"cgroup", CGROUP, "PATH", 0, "Make cgroups beneath this one, not the agent's own", 0},
    {"proc-memory", PROC_MEMORY, "SIZE", 0, "For each proc whose spawn does not say; 4G by default",
     0},
    {"proc-cpus", PROC_CPUS, "N", 0, "The most CPUs for each proc, as in 0.5; no limit by default",
     0},
    {"proc-pids", PROC_PIDS, "N", 0, "Processes and threads for each proc; 1024 by default", 0},
    {"grant-read", GRANT_READ, "[TENANT:]PATH", 0, "Show this folder to a tenant, or to all", 0},
    {"grant-write", GRANT_WRITE, "[TENANT:]PATH", 0, "The same, writable", 0},
    {"allow-network", ALLOW_NETWORK, "TENANT", OPTION_ARG_OPTIONAL,
     "Let a tenant's spawns, or all, ask for the network", 0},
    {"pass-env", PASS_ENV, "NAME", 0, "Let procs inherit this variable", 0},
    {0},
};

/* Reads a number that is followed by `end`, and returns what comes after that, or NULL. */
static const char *read_number(const char *text, char end, uint32_t *number) {
    char *rest;
    unsigned long value = strtoul(text, &rest, 10);
    *number = (uint32_t)value;
    return isdigit((unsigned char)*text) && value <= INT32_MAX && *rest == end ? rest + 1 : NULL;
}

static void read_uids(const struct argp_state *state, const char *text, mw_uid_range *uids) {
    const char *rest = read_number(text, '-', &uids->first);
    if (!rest || !read_number(rest, '\0', &uids->last) || uids->first < UID_LEAST ||
        uids->last < uids->first)
        argp_error(state, "--uids takes FIRST-LAST, between %d and %d, not \"%s\"", UID_LEAST,
                   INT32_MAX, text);
}

static void read_limit(const struct argp_state *state, int key, const char *text) {
    mw_sandbox_options *options = state->input;
    char *rest;
    if (key == PROC_MEMORY && !mw_size_parse(text, &options->proc_memory))
        argp_error(state, "--proc-memory takes " MW_SIZE_FORMS ", not \"%s\"", text);
    if (key == PROC_PIDS && (!read_number(text, '\0', &options->proc_pids) ||
                             options->proc_pids < 1 || options->proc_pids > PIDS_MOST))
        argp_error(state, "--proc-pids takes a number from 1 to %d, not \"%s\"", PIDS_MOST, text);
    if (key != PROC_CPUS)
        return;
    options->proc_cpus = strtod(text, &rest);
    if (*rest || !(options->proc_cpus >= 0.01 && options->proc_cpus <= 4096))
        argp_error(state, "--proc-cpus takes a number from 0.01 to 4096, not \"%s\"", text);
}

static const char *read_tenant(const struct argp_state *state, const char *text) {
    mw_error err;
    if (text && mw_name_check("tenant", text, &err) != MW_OK)
        argp_error(state, "%s", err.message);
    return text;
}

static const char *read_path(const struct argp_state *state, const char *text) {
    if (*text != '/')
        argp_error(state, "\"%s\" is not a path that starts with /", text);
    return text;
}

static unsigned next_place(const struct argp_state *state, unsigned *count) {
    if (*count == MW_SANDBOX_REPEATS_MAX)
        argp_error(state, "an option can be given at most %d times", MW_SANDBOX_REPEATS_MAX);
    return (*count)++;
}

static void read_grant(const struct argp_state *state, char *text, bool writable) {
    mw_sandbox_options *options = state->input;
    mw_grant_option *grant = &options->grants[next_place(state, &options->grant_count)];
    if (*text != '/' && strchr(text, ':'))
        grant->tenant = read_tenant(state, strsep(&text, ":"));
    for (size_t end = text ? strlen(text) : 0; end > 1 && text[end - 1] == '/'; end--)
        text[end - 1] = '\0';
    grant->path = read_path(state, text ? text : "");
    grant->writable = writable;
}

static void read_variable(const struct argp_state *state, const char *name) {
    mw_sandbox_options *options = state->input;
    if (!*name || name[mw_label_length(name)])
        argp_error(state, "--pass-env takes only the name of a variable");
    options->variables[next_place(state, &options->variable_count)] = name;
}

static void tune(const struct argp_state *state, int key, char *argument) {
    mw_sandbox_options *options = state->input;
    options->tuned = true;
    if (key == SANDBOX_DIR)
        options->folder = argument;
    else if (key == UIDS)
        read_uids(state, argument, &options->uids);
    else if (key == CGROUP)
        options->cgroup = read_path(state, argument);
    else if (key == GRANT_READ || key == GRANT_WRITE)
        read_grant(state, argument, key == GRANT_WRITE);
    else if (key == ALLOW_NETWORK)
        options->networked[next_place(state, &options->networked_count)] =
            read_tenant(state, argument);
    else if (key == PASS_ENV)
        read_variable(state, argument);
    else
        read_limit(state, key, argument);
}

static void finish(const struct argp_state *state, const mw_sandbox_options *options) {
    if (options->isolate && options->trust_tenants)
        argp_error(state, "--trust-tenants has no use with --isolate");
    if (options->tuned && !options->isolate)
        argp_error(state, "the sandbox's limits, grants and other options need --isolate");
}

static error_t on_option(int key, char *argument, struct argp_state *state) {
    mw_sandbox_options *options = state->input;
    if (key == ARGP_KEY_INIT)
        *options = (mw_sandbox_options){.folder = "/var/lib/milkweed-sandbox",
                                        .uids = {1900000000, 1900065535},
                                        .proc_memory = UINT64_C(4) << 30,
                                        .proc_pids = 1024};
    else if (key == ISOLATE)
        options->isolate = true;
    else if (key == TRUST_TENANTS)
        options->trust_tenants = true;
    else if (key >= SANDBOX_DIR && key <= PASS_ENV)
        tune(state, key, argument);
    else if (key == ARGP_KEY_END)
        finish(state, options);
    else
        return ARGP_ERR_UNKNOWN;
    return 0;
}

const struct argp mw_sandbox_argp = {.options = table, .parser = on_option};
