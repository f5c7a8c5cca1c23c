/* A whole cluster moves to a new CA while it is in use, and no call fails. */
#include "api/limits.h"
#include "auth/certificate.h"
#include "auth/file.h"
#include "tests/e2e/users.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#define FILES(stem) (&(mw_key_files){stem ".pem", stem ".key"})

/* Calls over a link that was there before, and over a new connection each time. */
static struct {
    pthread_t thread;
    mw_mesh *mesh;
    atomic_bool ending;
    atomic_uint rounds;
    mw_error failure;
} load;

static mw_status make_round(mw_error *err) {
    mw_client *client;
    MW_TRY(mw_await(mw_call(load.mesh, "add", "i", 1), err));
    mw_connect_options options = {.size = sizeof options, .config = "both.yaml", .timeout = 60};
    MW_TRY(mw_connect(&options, &client, err));
    mw_client_destroy(client);
    return MW_OK;
}

static void *keep_calling(void *unused) {
    while (!load.ending && make_round(&load.failure) == MW_OK)
        load.rounds++;
    load.ending = true;
    return unused;
}

static void await_more_calls(void) {
    for (unsigned tries = 0, goal = load.rounds + 3; load.rounds < goal && !load.ending;)
        pause_briefly(&tries);
}

/* In place, as `cat first second > path` would. */
static void concatenate(const char *path, const char *first, const char *second) {
    mw_vector text = {0};
    SUCCEEDS(mw_file_read("", first, MW_MIB, &text, &err));
    if (second)
        SUCCEEDS(mw_file_read("", second, MW_MIB, &text, &err));
    FILE *file = fopen(path, "we");
    REQUIRE(file && fwrite(text.data, text.size, 1, file) == 1 && fclose(file) == 0);
    mw_vector_clear(&text);
}

static void make_holder(const mw_key_files *files, const char *tenant, mw_role role,
                        const char *name) {
    mw_identity identity;
    SUCCEEDS(mw_identity_init(&identity, tenant, role, name, &err));
    SUCCEEDS(mw_certificate_make_identity(files, FILES("new"), &identity, MW_DAY, &err));
}

static void make_files(const cluster *self) {
    concatenate("old.pem", "ca.pem", NULL);
    SUCCEEDS(mw_certificate_make_ca(FILES("new"), MW_DAY, &err));
    concatenate("both.pem", "old.pem", "new.pem");
    SUCCEEDS(mw_certificate_make_service(FILES("next"), FILES("new"), (const char *[]){"127.0.0.1"},
                                         1, MW_DAY, &err));
    make_holder(FILES("next0"), MW_AGENT_TENANT, MW_ROLE_AGENT, "host0");
    make_holder(FILES("next1"), MW_AGENT_TENANT, MW_ROLE_AGENT, "host1");
    make_holder(FILES("guest"), MW_AGENT_TENANT, MW_ROLE_AGENT, "guest");
    add_bearer(self, "alice", MW_ROLE_MEMBER, "tom", 3600);
    mw_client_config tom;
    SUCCEEDS(mw_client_config_load(&tom, "tom.yaml", NULL, &err));
    mw_client_config_file file = {.address = self->address, .ca = "both.pem", .token = tom.token};
    SUCCEEDS(mw_client_config_write(&file, "both.yaml", &err));
    mw_client_config_clear(&tom);
}

/* Whether a port lets in that certificate, and shows one from the CA `trusted`. */
static bool admits(const char *address, const char *name, const char *trusted,
                   const mw_key_files *own) {
    mw_credentials credentials, ca;
    SUCCEEDS(mw_credentials_load(&credentials, "both.pem", own->certificate, own->key, &err));
    SUCCEEDS(mw_credentials_load_client(&ca, trusted, NULL, NULL, &err));
    mw_client_config config = {.address = (char *)address, .credentials = credentials};
    config.credentials.ca = ca.ca;
    rpc *call = rpc_dial(&config, name, name ? "/milkweed.v1.Peer/Relay" : ADMIN("WhoAmI"));
    mw_credentials_clear(&credentials);
    mw_credentials_clear(&ca);
    return try_empty(call, NULL) == MW_OK;
}

static const char *addresses[3]; /* the service's, and its two hosts' */

static void await_every_port(bool admitted, const char *trusted, const mw_key_files *own) {
    const char *const names[] = {NULL, "host0" MW_AGENT_DOMAIN, "host1" MW_AGENT_DOMAIN};
    for (unsigned port = 0, tries = 0; port < 3; port++)
        while (admits(addresses[port], names[port], trusted, own) != admitted)
            pause_briefly(&tries);
    await_more_calls();
}

static void await_audit(const char *words) {
    for (unsigned tries = 0;; pause_briefly(&tries)) {
        mw_vector text = {0};
        SUCCEEDS(mw_file_read("", "audit.log", 16 * MW_MIB, &text, &err));
        bool found = memmem(text.data, text.size, words, strlen(words));
        mw_vector_clear(&text);
        if (found)
            return;
    }
}

static void rotate(void) {
    assert_false(admits(addresses[0], NULL, "old.pem", FILES("guest")));
    concatenate("ca.pem", "old.pem", "new.pem");
    await_every_port(true, "old.pem", FILES("guest"));

    concatenate("service.pem", "next.pem", NULL);
    concatenate("host0.pem", "next0.pem", NULL);
    concatenate("host1.pem", "next1.pem", NULL);
    await_audit("service.key does not belong to the certificate");
    await_audit("host0.key does not belong to the certificate");
    await_every_port(true, "old.pem", FILES("guest"));

    concatenate("service.key", "next.key", NULL);
    concatenate("host0.key", "next0.key", NULL);
    concatenate("host1.key", "next1.key", NULL);
    await_every_port(true, "new.pem", FILES("guest"));

    await_every_port(true, "new.pem", FILES("host3"));
    concatenate("ca.pem", "new.pem", NULL);
    await_every_port(false, "new.pem", FILES("host3"));
}

static void the_ca_and_every_daemons_pair_are_replaced_under_load(void **state) {
    static char options[2][64];
    addresses[1] = pick_peer_port(options[0]);
    cluster_service_options[0] = options[0];
    cluster_service_options[1] = "--audit=audit.log";
    cluster *self = *state = cluster_start(1, false);
    addresses[2] = pick_peer_port(options[1]);
    cluster_agent_options[0] = options[1];
    cluster_start_agent(self, 1);
    addresses[0] = self->address;
    REQUIRE(chdir(self->folder) == 0);
    make_files(self);

    load.mesh = spawn_probes(self->client, "host=2");
    assert_int_equal(pthread_create(&load.thread, NULL, keep_calling, NULL), 0);
    rotate();
    load.ending = true;
    pthread_join(load.thread, NULL);
    assert_string_equal(load.failure.message, "");
    mw_mesh *far = slice_of(load.mesh, "host=1");
    assert_int_equal(await_int(mw_call_one(far, "get", "")), load.rounds);
    mw_mesh_destroy(far);
    print_message("%u rounds of calls\n", load.rounds);
    dismiss(load.mesh);

    /* The agent dials with its new certificate too, which is all that a new service would take. */
    mw_client_destroy(self->client);
    assert_int_equal(cluster_signal(&self->service, SIGTERM), 0);
    cluster_start_service(self, true);
    make_holder(FILES("newbie"), "alice", MW_ROLE_MEMBER, "newbie");
    self->client = cluster_connect(self, "newbie");
    for (unsigned tries = 0; await_count(mw_list_hosts(self->client)) < 2;)
        pause_briefly(&tries);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(the_ca_and_every_daemons_pair_are_replaced_under_load,
                                  cluster_tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
