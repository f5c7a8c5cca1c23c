/* A credential that is revoked, or a token that expires, loses what it has open. */
#include "tests/e2e/relay.h"
#include "tests/e2e/users.h"

#include <signal.h>
#include <stdio.h>

#define HOUR 3600

static const char *peer_address; /* of the host that is in the service's process */

/* With a lease that outlasts the test. */
static mw_status connect_as(const cluster *self, const char *name, const char *address,
                            mw_client **client, mw_error *err) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s.yaml", self->folder, name);
    mw_connect_options options = {
        .size = sizeof options, .config = path, .address = address, .timeout = 60, .lease = HOUR};
    return mw_connect(&options, client, err);
}

typedef struct visit {
    mw_client *client;
    mw_mesh *mesh;
    int proc;
    mw_future *pending;
} visit;

static void ignore_event(const mw_event *event, void *context) {
    (void)event, (void)context;
}

static visit begin_visit(const cluster *self, const char *name, const char *address) {
    visit open;
    SUCCEEDS(connect_as(self, name, address, &open.client, &err));
    open.mesh = spawn_probes(open.client, "");
    open.proc = watch_process(pid_of(open.mesh, 0));
    open.pending = mw_events(open.client, true, ignore_event, NULL);
    return open;
}

static void expect_refusal(const visit *open, const char *words) {
    FAILS(MW_UNAUTHENTICATED, words, mw_await(open->pending, &err));
    FAILS(MW_UNAUTHENTICATED, words, mw_await(mw_list_hosts(open->client), &err));
    mw_mesh_destroy(open->mesh);
    mw_client_destroy(open->client);
}

static rpc *watch_health(const cluster *self, const char *name) {
    rpc *call = rpc_open(self, name, "/grpc.health.v1.Health/Watch");
    rpc_send_bytes(call, &(mw_vector){0});
    REQUIRE(rpc_receive(call, &pb__cast_response__descriptor));
    return call;
}

static void check_revoking(cluster *self, const char *name, const char *credential) {
    mw_mesh *bystander = spawn_probes(self->client, "");
    visit open = begin_visit(self, name, NULL);
    rpc *watch = watch_health(self, name);
    revoke_credential(self, credential);
    await_process_end(open.proc);
    expect_refusal(&open, credential);
    FAILS(MW_UNAUTHENTICATED, "has been revoked", rpc_close(watch, NULL, &err));
    FAILS(MW_UNAUTHENTICATED, "has been revoked", connect_as(self, name, NULL, &open.client, &err));
    assert_int_equal(await_int(mw_call_one(bystander, "add", "i", 2)), 2);
    dismiss(bystander);
}

static void a_revoked_token_loses_its_links_meshes_and_streams(void **state) {
    char credential[MW_CREDENTIAL_MAX + 1];
    add_bearer(*state, "alice", MW_ROLE_MEMBER, "tom", HOUR);
    check_revoking(*state, "tom", credential_of(*state, "tom", credential));
}

static void so_does_a_revoked_certificate(void **state) {
    char credential[MW_CREDENTIAL_MAX + 1];
    add_certified(*state, "alice", MW_ROLE_MEMBER, "carol");
    check_revoking(*state, "carol", credential_of(*state, "carol", credential));
}

static void so_does_a_revoked_user(void **state) {
    add_certified(*state, "alice", MW_ROLE_MEMBER, "ursula");
    check_revoking(*state, "ursula", "user:alice/ursula");
}

static void a_link_that_is_away_ends_too_and_cannot_resume(void **state) {
    cluster *self = *state;
    char credential[MW_CREDENTIAL_MAX + 1];
    add_bearer(self, "alice", MW_ROLE_MEMBER, "away", HOUR);
    relay *between = relay_create(self->address, 1);
    visit open = begin_visit(self, "away", relay_get_address(between));
    relay_set_down(between, true);
    revoke_credential(self, credential_of(self, "away", credential));
    await_process_end(open.proc);
    relay_set_down(between, false);
    expect_refusal(&open, "has been revoked");
    relay_destroy(between);
}

/* On a slow machine the token may expire before there is a mesh. Then a longer one is tried. */
static void an_expired_token_loses_them_too(void **state) {
    for (uint64_t seconds = 2;; seconds *= 2) {
        char name[32];
        visit open = {0};
        mw_value *reply = NULL;
        int pid = 0;
        REQUIRE(seconds < 100);
        snprintf(name, sizeof name, "brief%u", (unsigned)seconds);
        add_bearer(*state, "alice", MW_ROLE_MEMBER, name, seconds);
        if (connect_as(*state, name, NULL, &open.client, NULL) == MW_OK &&
            mw_await_mesh(mw_spawn(open.client, "", "probe", NULL), &open.mesh, NULL) == MW_OK &&
            mw_await_value(mw_call_one(open.mesh, "whoami", ""), &reply, NULL) == MW_OK)
            SUCCEEDS(mw_value_read(reply, &err, "{pid: i}", &pid));
        mw_value_destroy(reply);
        if (pid) {
            open.pending = mw_events(open.client, true, ignore_event, NULL);
            expect_refusal(&open, "the token expired at");
            for (unsigned tries = 0; await_count(mw_list_meshes(((cluster *)*state)->client));)
                pause_briefly(&tries);
            FAILS(MW_UNAUTHENTICATED, "expired",
                  connect_as(*state, name, NULL, &open.client, &err));
            return;
        }
        mw_mesh_destroy(open.mesh);
        mw_client_destroy(open.client);
    }
}

static rpc *relay_to(const cluster *self, const char *from, const char *to, const char *address) {
    return rpc_open_as_host(self, from, to, address, "/milkweed.v1.Peer/Relay");
}

static void a_revoked_host_is_put_out_by_the_service_and_by_every_agent(void **state) {
    cluster *self = *state;
    char option[64], credential[MW_CREDENTIAL_MAX + 1];
    const char *addresses[] = {peer_address, pick_peer_port(option)};
    const char *hosts[] = {"host0", "host1"};
    rpc *open[2];
    cluster_agent_options[0] = option;
    cluster_start_agent(self, 1);
    cluster_agent_options[0] = NULL;
    cluster_start_agent(self, 2);
    assert_int_equal(await_count(mw_list_hosts(self->client)), 3);
    for (size_t i = 0; i < 2; i++) {
        SUCCEEDS(try_empty(relay_to(self, "host2", hosts[i], addresses[i]), &err));
        open[i] = relay_to(self, "host2", hosts[i], addresses[i]);
    }
    revoke_credential(self, credential_of(self, "host2", credential));
    for (size_t i = 0; i < 2; i++) {
        assert_null(rpc_receive(open[i], &pb__cast_response__descriptor));
        FAILS(MW_UNAUTHENTICATED, credential, rpc_close(open[i], NULL, &err));
        FAILS(MW_UNAUTHENTICATED, credential,
              try_empty(relay_to(self, "host2", hosts[i], addresses[i]), &err));
        SUCCEEDS(try_empty(relay_to(self, "host3", hosts[i], addresses[i]), &err));
    }
    assert_int_equal(await_count(mw_list_hosts(self->client)), 2);
}

static void a_link_that_is_away_over_a_restart_is_known_by_its_credential(void **state) {
    char credential[MW_CREDENTIAL_MAX + 1];
    cluster_service_options[0] = NULL;
    cluster *self = *state = cluster_start(1, true);
    add_bearer(self, "alice", MW_ROLE_MEMBER, "away", HOUR);
    relay *between = relay_create(self->address, 1);
    visit open = begin_visit(self, "away", relay_get_address(between));
    relay_set_down(between, true);
    cluster_signal(&self->service, SIGKILL);
    cluster_start_service(self, false);
    assert_int_equal(await_count(mw_list_meshes(self->client)), 1);
    revoke_credential(self, credential_of(self, "away", credential));
    await_process_end(open.proc);
    relay_set_down(between, false);
    expect_refusal(&open, "has been revoked");
    relay_destroy(between);
}

static int set_up(void **state) {
    static char option[64];
    peer_address = pick_peer_port(option);
    cluster_service_options[0] = option;
    *state = cluster_start(1, false);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_revoked_token_loses_its_links_meshes_and_streams),
        cmocka_unit_test(so_does_a_revoked_certificate),
        cmocka_unit_test(so_does_a_revoked_user),
        cmocka_unit_test(a_link_that_is_away_ends_too_and_cannot_resume),
        cmocka_unit_test(an_expired_token_loses_them_too),
        cmocka_unit_test(a_revoked_host_is_put_out_by_the_service_and_by_every_agent),
    };
    const struct CMUnitTest restarts[] = {
        cmocka_unit_test_teardown(a_link_that_is_away_over_a_restart_is_known_by_its_credential,
                                  cluster_tear_down),
    };
    return cmocka_run_group_tests(tests, set_up, cluster_tear_down) +
           cmocka_run_group_tests(restarts, NULL, NULL);
}
