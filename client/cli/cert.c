#include "client/cli/command.h"
#include "client/cli/keyring.h"

#define HOSTS_MAX 64
#define CA_DAYS 3650
#define HOLDER_DAYS 365

enum {
    OPTION_ADDRESS = 0x100,
    OPTION_STEM,
    OPTION_DIR,
    OPTION_DAYS,
};

/* A client takes all of these, a daemon those from --stem on, and a CA those from --dir on. */
static const struct argp_option client_options[] = {
    {"address", OPTION_ADDRESS, "HOST:PORT", 0,
     "Also write STEM.yaml, a client configuration for this service", 0},
    {"stem", OPTION_STEM, "STEM", 0, "Name the files STEM.pem and STEM.key", 0},
    {"dir", OPTION_DIR, "FOLDER", 0, "Where the CA is and the files go (default: .)", 0},
    {"days", OPTION_DAYS, "N", 0, "How long it is valid (default: 365, and 3650 for a CA)", 0},
    {0},
};
static const struct argp_option *const daemon_options = client_options + 1;
static const struct argp_option *const ca_options = client_options + 2;

struct request {
    cli_keyring keyring;
    const char *stem;
    const char *address;
    cli_operands operands;
    const char *hosts[HOSTS_MAX];
    size_t host_count;
};

static error_t parse_option(int key, char *arg, struct argp_state *state) {
    struct request *request = state->input;
    mw_error err;
    switch (key) {
    case OPTION_ADDRESS:
        request->address = arg;
        return 0;
    case OPTION_STEM:
        if (mw_name_check("file", arg, &err) != MW_OK)
            argp_error(state, "%s", err.message);
        request->stem = arg;
        return 0;
    case OPTION_DIR:
        if (!*arg)
            argp_error(state, "--dir is empty");
        request->keyring.folder = arg;
        return 0;
    case OPTION_DAYS:
        request->keyring.lifetime =
            (int64_t)cli_parse_number(state, "--days", arg, 1, 36500) * MW_DAY;
        return 0;
    default:
        return cli_parse_operand(&request->operands, key, arg, state);
    }
}

static error_t parse_service_option(int key, char *arg, struct argp_state *state) {
    struct request *request = state->input;
    if (key == ARGP_KEY_NO_ARGS)
        argp_error(state, "HOST is missing");
    if (key != ARGP_KEY_ARG)
        return parse_option(key, arg, state);
    if (request->host_count < HOSTS_MAX)
        request->hosts[request->host_count++] = arg;
    else
        argp_error(state, "a certificate takes at most %d hosts", HOSTS_MAX);
    return 0;
}

/* Says what was written. */
static int finish(const struct request *request, mw_status status, mw_error *err) {
    cli_key_paths paths;
    if (status == MW_OK)
        status = cli_keyring_paths(&request->keyring, request->stem, &paths, err);
    if (status == MW_OK)
        printf("%s\n%s\n", paths.certificate, paths.key);
    if (status == MW_OK && request->address)
        puts(paths.config);
    return cli_finish(status, err);
}

static int make_ca(cli_globals *globals, int argc, char **argv) {
    (void)globals;
    const struct argp argp = {.options = ca_options,
                              .parser = parse_option,
                              .doc = "Makes a cluster's CA: ca.pem, which everybody needs, and "
                                     "ca.key, which signs the other certificates."};
    struct request request = {.keyring = {".", CA_DAYS * MW_DAY}, .stem = CLI_CA_STEM};
    cli_parse(&argp, &request, NULL, argc, argv);
    mw_error err;
    return finish(&request, cli_keyring_make_ca(&request.keyring, &err), &err);
}

static int make_service(cli_globals *globals, int argc, char **argv) {
    (void)globals;
    const struct argp argp = {.options = daemon_options,
                              .parser = parse_service_option,
                              .args_doc = "HOST...",
                              .doc = "Makes service.pem and service.key, for a service that is "
                                     "reached by these DNS names and IP addresses."};
    struct request request = {.keyring = {".", HOLDER_DAYS * MW_DAY}, .stem = "service"};
    cli_parse(&argp, &request, NULL, argc, argv);
    mw_error err;
    mw_status status = cli_keyring_make_service(&request.keyring, request.stem, request.hosts,
                                                request.host_count, &err);
    return finish(&request, status, &err);
}

/* With no `tenant`, it is the first operand. */
static int make_identity(const char *tenant, mw_role role, const char *help,
                         const cli_globals *globals, int argc, char **argv) {
    bool client = role != MW_ROLE_AGENT;
    const struct argp argp = {.options = client ? client_options : daemon_options,
                              .parser = parse_option,
                              .args_doc = tenant ? "NAME" : "TENANT NAME",
                              .doc = help};
    struct request request = {
        .keyring = {".", HOLDER_DAYS * MW_DAY},
        .address = client ? globals->address : NULL,
        .operands.names = {tenant ? "NAME" : "TENANT", tenant ? NULL : "NAME"},
    };
    cli_parse(&argp, &request, NULL, argc, argv);
    const char *name = request.operands.values[tenant ? 0 : 1];
    if (!request.stem)
        request.stem = name;

    mw_identity identity;
    mw_error err;
    mw_status status =
        mw_identity_init(&identity, tenant ? tenant : request.operands.values[0], role, name, &err);
    if (status == MW_OK)
        status = cli_keyring_make_identity(&request.keyring, request.stem, &identity,
                                           request.address, &err);
    return finish(&request, status, &err);
}

static int make_agent(cli_globals *globals, int argc, char **argv) {
    return make_identity(MW_AGENT_TENANT, MW_ROLE_AGENT,
                         "Makes NAME.pem and NAME.key, for the agent of the host NAME.", globals,
                         argc, argv);
}

static int make_member(cli_globals *globals, int argc, char **argv) {
    return make_identity(NULL, MW_ROLE_MEMBER,
                         "Makes NAME.pem and NAME.key, for a member of TENANT.", globals, argc,
                         argv);
}

static int make_viewer(cli_globals *globals, int argc, char **argv) {
    return make_identity(NULL, MW_ROLE_VIEWER,
                         "Makes NAME.pem and NAME.key, for a viewer of TENANT.", globals, argc,
                         argv);
}

static int make_admin(cli_globals *globals, int argc, char **argv) {
    return make_identity(MW_ADMIN_TENANT, MW_ROLE_ADMIN,
                         "Makes NAME.pem and NAME.key, for an operator of the cluster.", globals,
                         argc, argv);
}

int cli_cert(cli_globals *globals, int argc, char **argv) {
    static const cli_command commands[] = {
        {"ca", "Make the CA, which signs the others", make_ca},
        {"service", "Make the service's certificate", make_service},
        {"agent", "Make a host's certificate", make_agent},
        {"member", "Make a certificate for a member of a tenant", make_member},
        {"viewer", "The same for one who may only look", make_viewer},
        {"admin", "Make an operator's certificate", make_admin},
        {0},
    };
    return cli_dispatch(commands,
                        "Makes a CA and certificates, and prints the paths of the new files. "
                        "It never replaces a file.",
                        globals, argc, argv);
}
