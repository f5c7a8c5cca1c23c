/* milkweedd: puts a service, an agent or both on one loop, and takes them off it again. */
#include "server/access/access.h"
#include "server/agent/uplink.h"
#include "server/daemon/audit.h"
#include "server/daemon/log.h"
#include "server/daemon/standard.h"
#include "server/database/database.h"
#include "server/local.h"
#include "server/options.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct daemon_state {
    mw_daemon_options options;
    mw_credentials service_credentials, agent_credentials;
    mw_database *database;
    mw_loop *loop;
    mw_service *service;
    mw_admin admin;
    mw_listener *listener;
    mw_agent *agent;
    mw_local *local;
    mw_uplink *uplink;
    mw_error failure;
} daemon_state;

static mw_status load_credentials(daemon_state *self, mw_error *err) {
    const mw_daemon_options *options = &self->options;
    if (options->service)
        MW_TRY(mw_credentials_load(&self->service_credentials, options->ca,
                                   options->service_certificate, options->service_key, err));
    if (self->service_credentials.identity.role != MW_ROLE_NONE)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "%s is the certificate of the %s \"%s\", not a service's: make one with "
                       "`milkweed cert service`",
                       options->service_certificate,
                       mw_role_name(self->service_credentials.identity.role),
                       self->service_credentials.identity.name);
    if (!options->agent)
        return MW_OK;
    MW_TRY(mw_credentials_load(&self->agent_credentials, options->ca, options->agent_certificate,
                               options->agent_key, err));
    /* The service would refuse it too. An agent in the same process is not asked. */
    if (options->service && self->agent_credentials.identity.role != MW_ROLE_AGENT)
        return MW_FAIL(err, MW_PERMISSION_DENIED,
                       "%s is not an agent's certificate: make one with `milkweed cert agent`",
                       options->agent_certificate);
    return MW_OK;
}

static void announce(void *context) {
    daemon_state *self = context;
    char address[MW_ADDRESS_MAX];
    mw_address_format(&self->options.address, address);
    mw_log(MW_LOG_INFO, self->service ? "serving on %s" : "joined the service at %s", address);
    if (self->options.ready_fd < 0)
        return;
    (void)dprintf(self->options.ready_fd, "%s\n", address);
    close(self->options.ready_fd);
    self->options.ready_fd = -1;
}

static mw_status accept_call(void *context, mw_stream *stream, const char *method,
                             const mw_identity *identity, mw_error *err) {
    daemon_state *self = context;
    if (mw_health_accept(stream, method) || mw_reflection_accept(stream, method) ||
        mw_admin_accept(&self->admin, stream, method, identity))
        return MW_OK;
    return mw_service_accept(self->service, stream, method, identity, err);
}

static mw_status start_agent(daemon_state *self, mw_error *err) {
    const mw_daemon_options *given = &self->options;
    mw_agent_options options = {.credentials = &self->agent_credentials,
                                .service = given->address,
                                .peer_listen = given->peer_listen,
                                .gpu_share = given->gpu_share,
                                .gpu_shares = given->gpu_shares,
                                .share_gpus = given->share_gpus,
                                .sandbox = &given->sandbox,
                                .joined = announce,
                                .context = self};
    MW_TRY(mw_agent_create(&self->agent, self->loop, &options, err));
    if (self->service)
        return mw_local_create(&self->local, self->loop, self->service, self->agent,
                               self->agent_credentials.identity.name, err);
    return mw_uplink_create(&self->uplink, self->loop, self->agent, &given->address,
                            &self->agent_credentials, &self->failure, err);
}

static mw_status start(daemon_state *self, mw_error *err) {
    if (self->options.service) {
        MW_TRY(mw_service_create(&self->service, self->loop, self->options.host_timeout, err));
        mw_admin_add(&self->admin, mw_access_methods, NULL);
        MW_TRY(mw_listener_create(&self->listener, self->loop, &self->options.address,
                                  &self->service_credentials, accept_call, self, err));
    }
    if (self->options.agent)
        return start_agent(self, err);
    announce(self);
    return MW_OK;
}

static void on_procs_gone(void *context) {
    daemon_state *self = context;
    mw_agent_destroy(self->agent);
    self->agent = NULL;
    mw_loop_stop(self->loop);
}

static void shut_down(daemon_state *self) {
    mw_task procs_gone = {.run = on_procs_gone, .context = self};
    mw_loop_begin_turn(self->loop);
    mw_uplink_destroy(self->uplink);
    mw_local_destroy(self->local);
    if (self->agent)
        mw_agent_detach(self->agent, &procs_gone);
    mw_service_destroy(self->service);
    mw_listener_close(self->listener);
    while (self->agent) {
        mw_loop_end_turn(self->loop);
        mw_loop_run(self->loop, false);
        mw_loop_begin_turn(self->loop);
    }
    mw_loop_end_turn(self->loop);
    mw_loop_destroy(self->loop);
}

static void serve(daemon_state *self) {
    mw_error err;
    mw_loop_begin_turn(self->loop);
    bool started = start(self, &err) == MW_OK;
    if (!started)
        self->failure = err;
    mw_loop_end_turn(self->loop);
    if (started)
        mw_loop_run(self->loop, true);
    shut_down(self);
}

/* Each proc and each actor takes a descriptor, and the usual soft limit is 1,024. */
static void raise_descriptor_limit(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) != 0)
        return;
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

int main(int argc, char **argv) {
    static daemon_state self;
    mw_error *failure = &self.failure;
    mw_daemon_options_parse(&self.options, argc, argv);
    mw_log_set_level(self.options.quiet ? MW_LOG_WARNING : MW_LOG_INFO);
    (void)signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    if (mw_tls_require_1_3(failure) == MW_OK && load_credentials(&self, failure) == MW_OK &&
        (!self.options.service || mw_database_open(&self.database, self.options.state,
                                                   &mw_service_schema, failure) == MW_OK) &&
        mw_audit_open(self.options.audit, failure) == MW_OK &&
        mw_loop_create(&self.loop, failure) == MW_OK)
        serve(&self);
    mw_audit_close();
    mw_database_close(self.database);
    mw_credentials_clear(&self.service_credentials);
    mw_credentials_clear(&self.agent_credentials);
    if (failure->code != MW_OK)
        fprintf(stderr, "milkweedd: %s\n", failure->message);
    return failure->code != MW_OK;
}
