/* Daemons that are told to end. */
#include "tests/e2e/gate.h"

#include <signal.h>
#include <sys/wait.h>

static mw_mesh *spawn_tester(const cluster *self, const char *host, char farewell[PATH_MAX]) {
    mw_mesh *hosts, *tester;
    mw_value *path;
    SUCCEEDS(mw_value_create(&path, &err, "s", cluster_path(self, "farewell", farewell)));
    SUCCEEDS(mw_hosts_create(self->client, &host, 1, &hosts, &err));
    mw_spawn_options options = {
        .size = sizeof options, .module = MW_TEST_ACTORS, .init = path, .beside = hosts};
    SUCCEEDS(mw_await_mesh(mw_spawn(self->client, "", "tester", &options), &tester, &err));
    mw_value_destroy(path);
    mw_mesh_destroy(hosts);
    return tester;
}

/* Returns once the daemon has begun to drain, which a spawn on two hosts shows. */
static void terminate(const cluster *self, pid_t daemon) {
    mw_mesh *mesh;
    assert_int_equal(kill(daemon, SIGTERM), 0);
    while (mw_await_mesh(mw_spawn(self->client, "host=2", "probe", NULL), &mesh, NULL) == MW_OK)
        mw_mesh_destroy(mesh);
}

static void finishes_its_queue_and_cleans_up(cluster *self, const char *host, pid_t *daemon) {
    char farewell[PATH_MAX];
    mw_mesh *tester = spawn_tester(self, host, farewell);
    int gate = hold_actor(self, tester);
    mw_future *queued = mw_call(tester, "step", "{lane: i, number: i}", 0, 0);
    SUCCEEDS(mw_cast(tester, "step", &err, "{lane: i, number: i}", 0, 1));
    SUCCEEDS(mw_client_flush(self->client, 60, &err));
    terminate(self, *daemon);
    close(gate);
    assert_int_equal(await_int(queued), 0);
    assert_int_equal(cluster_signal(daemon, 0), 0);
    assert_int_equal(read_number(farewell), 2);
    if (self->service)
        FAILS(MW_HOST_LOST, "", mw_await(mw_call(tester, "count", ""), &err));
    mw_mesh_destroy(tester);
}

static void an_agent_lets_its_actors_finish(void **unused) {
    (void)unused;
    cluster *self = cluster_start(2, false);
    finishes_its_queue_and_cleans_up(self, "host1", &self->agents[1]);
    assert_int_equal(await_count(mw_list_hosts(self->client)), 1);
    cluster_stop(self);
}

static void a_service_without_state_lets_every_actor_finish(void **unused) {
    (void)unused;
    cluster_state = false;
    cluster *self = cluster_start(2, false);
    cluster_state = true;
    finishes_its_queue_and_cleans_up(self, "host1", &self->service);
    cluster_start_service(self, true);
    cluster_stop(self);
}

static void a_second_signal_cuts_it_short(void **unused) {
    (void)unused;
    cluster *self = cluster_start(2, false);
    char farewell[PATH_MAX];
    mw_mesh *tester = spawn_tester(self, "host1", farewell);
    int gate = hold_actor(self, tester);
    mw_future *queued = mw_call(tester, "count", "");
    terminate(self, self->agents[1]);
    assert_int_equal(cluster_signal(&self->agents[1], SIGTERM), 0);
    FAILS(MW_HOST_LOST, "host1", mw_await(queued, &err));
    assert_int_equal(access(farewell, F_OK), -1);
    close(gate);
    mw_mesh_destroy(tester);
    cluster_stop(self);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_agent_lets_its_actors_finish),
        cmocka_unit_test(a_service_without_state_lets_every_actor_finish),
        cmocka_unit_test(a_second_signal_cuts_it_short),
    };
    cluster_drain_timeout = 600;
    return cmocka_run_group_tests(tests, NULL, NULL);
}
