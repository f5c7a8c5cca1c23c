#include "tests/sim/cluster.h"

#include "server/agent/state.h"
#include "server/agent/uplink.h"
#include "server/service/state.h"
#include "tests/sim/history.h"
#include "tests/sim/network.h"
#include "tests/sim/procs.h"
#include "tests/sim/tally.h"

#include <stdio.h>

enum {
    HOST_TIMEOUT_SECONDS = 3,
    PATIENCE_SECONDS = 600,
    DOWNTIME_MS = 1000
};

typedef struct host {
    sim_party keeper;
    int64_t start_at;
    mw_loop loop;
    mw_credentials credentials;
    mw_agent *agent;
    mw_uplink *uplink;
    mw_task procs_gone;
    mw_error refusal;
} host;

static struct {
    sim_party keeper;
    int64_t start_at;
    mw_loop loop;
    mw_service *service;
    mw_listener *listener;
    host hosts[HOSTS_MAX];
    unsigned host_count;
} cluster;

static const mw_address service_address = {"service", SERVICE_PORT};

static int64_t service_due(void *unused) {
    (void)unused;
    return cluster.service ? MW_NEVER : cluster.start_at;
}

static void start_service(void *unused) {
    mw_address address = service_address;
    (void)unused;
    TRACE("the service starts");
    sim_loop_open(&cluster.loop, &(mw_identity){.name = "the service"});
    MUST(mw_service_create(&cluster.service, &cluster.loop, sim_state_get(), HOST_TIMEOUT_SECONDS,
                           &err));
    MUST(mw_listener_create(&cluster.listener, &cluster.loop, &address, NULL, mw_service_accept,
                            cluster.service, &err));
    mw_loop_end_turn(&cluster.loop);
}

/* Nothing that it does from now on reaches the network or the state. */
static void silence_service(void) {
    sim_network_kill(&cluster.loop);
    sim_state_freeze();
}

static void bury_service(void) {
    CHECK(!cluster.loop.stopped, "the service has shut itself down");
    if (!cluster.service || !cluster.loop.dead)
        return;
    mw_service_leave(cluster.service);
    mw_service_destroy(cluster.service);
    mw_listener_close(cluster.listener);
    sim_loop_close(&cluster.loop);
    sim_state_thaw();
    cluster.service = NULL;
    cluster.start_at = sim_within(sim_one_in(2) ? 0 : DOWNTIME_MS);
}

static void die(void) {
    TRACE("FAULT: the service is killed");
    COUNT(SERVICE_KILLS);
    sim_history.service_kills++;
    silence_service();
}

static void die_in_turn(void) {
    COUNT(TORN_TURNS);
    die();
}

bool sim_cluster_kill_service(void) {
    if (!cluster.service)
        return false;
    die();
    bury_service();
    return true;
}

bool sim_cluster_doom_service(void) {
    if (cluster.service)
        sim_state_arm(sim_below(4), die_in_turn);
    return cluster.service != NULL;
}

void sim_cluster_calm(void) {
    sim_state_arm(0, NULL);
}

static int64_t host_due(void *context) {
    const host *self = context;
    return self->agent ? MW_NEVER : self->start_at;
}

static void on_joined(void *unused) {
    (void)unused;
}

static void start_agent(void *context) {
    static const mw_sandbox_options sandbox = {.trust_tenants = true};
    host *self = context;
    mw_agent_options options = {
        .credentials = &self->credentials,
        .service = service_address,
        .peer_listen = {"peer", (uint16_t)(SERVICE_PORT + 1 + (self - cluster.hosts))},
        .gpu_shares = 1,
        .sandbox = &sandbox,
        .joined = on_joined};
    self->loop.dead = self->loop.stopped = false;
    MUST(mw_agent_create(&self->agent, &self->loop, &options, &err));
    MUST(mw_uplink_create(&self->uplink, &self->loop, self->agent, &service_address,
                          &self->credentials, PATIENCE_SECONDS, &self->refusal, &err));
    mw_loop_end_turn(&self->loop);
}

static void destroy_agent(void *context) {
    host *self = context;
    mw_agent_destroy(self->agent);
    self->agent = NULL;
}

static void kill_agent(host *self) {
    sim_network_kill(&self->loop);
    sim_procs_kill_host(&self->loop);
    mw_uplink_destroy(self->uplink);
    self->uplink = NULL;
    self->procs_gone = (mw_task){.run = destroy_agent, .context = self};
    mw_agent_detach(self->agent, &self->procs_gone);
    mw_loop_end_turn(&self->loop);
    self->start_at = sim_within(DOWNTIME_MS);
}

/* An agent that has never joined exits if the service has yet to notice the end of its last stream.
 */
void sim_cluster_bury(void) {
    bury_service();
    for (host *each = cluster.hosts; each < cluster.hosts + cluster.host_count; each++) {
        if (!each->loop.stopped || !each->uplink)
            continue;
        CHECK(each->refusal.code == MW_ALREADY_EXISTS && sim_history.hosts_harmed,
              "an agent has shut itself down: %s", each->refusal.message);
        kill_agent(each);
    }
}

bool sim_cluster_kill_agent(void) {
    host *victim = &cluster.hosts[sim_below(cluster.host_count)];
    if (!victim->uplink)
        return false;
    TRACE("FAULT: the agent of %s is killed", victim->loop.identity.name);
    kill_agent(victim);
    return true;
}

void sim_cluster_start(unsigned hosts) {
    sim_state_reset();
    cluster.keeper = (sim_party){.due = service_due, .act = start_service};
    cluster.start_at = 0;
    cluster.host_count = hosts;
    sim_join(&cluster.keeper);
    start_service(NULL);
    for (unsigned i = 0; i < hosts; i++) {
        host *self = &cluster.hosts[i];
        char name[16];
        snprintf(name, sizeof name, "host%u", i);
        *self = (host){.keeper = {.due = host_due, .act = start_agent, .context = self}};
        MUST(mw_identity_init(&self->credentials.identity, MW_AGENT_TENANT, MW_ROLE_AGENT, name,
                              &err));
        sim_loop_open(&self->loop, &self->credentials.identity);
        sim_join(&self->keeper);
    }
}

bool sim_cluster_is_whole(void) {
    bool whole = cluster.service && !cluster.service->recovery.under_way && sim_network_is_whole();
    for (const host *each = cluster.hosts; each < cluster.hosts + cluster.host_count; each++)
        whole = whole && each->uplink && mw_agent_has_joined(each->agent) &&
                !mw_agent_is_orphaned(each->agent);
    return whole;
}

const char *sim_cluster_find_leftover(void) {
    if (cluster.service->router.routes)
        return "the service still has a mesh whose owner has gone";
    if (cluster.service->router.senders)
        return "the service still has a link whose client has gone";
    for (const host *each = cluster.hosts; each < cluster.hosts + cluster.host_count; each++) {
        if (each->agent->shares)
            return "an agent still has a share of a mesh that has ended";
        if (each->agent->absentees)
            return "an agent still waits for a client that has gone";
    }
    return sim_procs_are_gone() ? NULL : "a launcher has not been reaped";
}

void sim_cluster_stop(void) {
    silence_service();
    bury_service();
    sim_leave(&cluster.keeper);
    for (host *each = cluster.hosts; each < cluster.hosts + cluster.host_count; each++) {
        kill_agent(each);
        sim_loop_close(&each->loop);
        sim_leave(&each->keeper);
    }
}
