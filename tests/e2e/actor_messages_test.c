/* Actors as senders. */
#include "tests/e2e/couriers.h"
#include "tests/e2e/gate.h"

#include <signal.h>
#include <sys/wait.h>

static void an_actor_calls_a_mesh_across_hosts(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    pair couriers = spawn_pair(client);
    mw_mesh *testers = spawn_class(client, "host=2,gpu=3", "tester");
    mw_mesh *some = slice_of(testers, "gpu=::-2");
    static const char ask[] = "{to: M, endpoint: s, argument: i, reducer: i}";
    assert_int_equal(
        await_int(mw_call(couriers.first, "relay", ask, testers, "rank", 0, MW_REDUCE_SUM)), 15);
    assert_int_equal(
        await_int(mw_call(couriers.second, "relay", ask, some, "rank", 0, MW_REDUCE_SUM)),
        0 + 2 + 3 + 5);
    FAILS(MW_HANDLER_ERROR, "at host=1,gpu=1 on host1: rank 4 says no",
          mw_await(mw_call(couriers.first, "relay", ask, testers, "fail_at", 4, MW_REDUCE_SUM),
                   &err));
    FAILS(MW_NOT_FOUND, "nope",
          mw_await(mw_call(couriers.first, "relay", ask, testers, "nope", 0, 0), &err));
    mw_mesh_destroy(some);
    dismiss(testers);
    FAILS(MW_STOPPED, "stopped",
          mw_await(mw_call(couriers.first, "relay", "{endpoint: s}", "rank"), &err));
    dismiss_pair(couriers);
}

static void large_values_go_both_ways(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    pair couriers = spawn_pair(client);
    mw_mesh *probes = spawn_probes(client, "host=2");
    mw_mesh *far = slice_of(probes, "host=1");
    size_t size = (40 << 20) + 13;
    uint8_t *sent = malloc(size);
    REQUIRE(sent);
    for (size_t i = 0; i < size; i++)
        sent[i] = (uint8_t)(i * 31 + i / 1021);
    for (int i = 0; i < 2; i++) {
        mw_value *echo;
        const void *data;
        size_t length;
        SUCCEEDS(
            mw_await_value(mw_call(i ? couriers.first : couriers.second, "relay",
                                   "{to: M, endpoint: s, argument: b}", far, "echo", sent, size),
                           &echo, &err));
        SUCCEEDS(mw_value_read(echo, &err, "b", &data, &length));
        REQUIRE(length == size && memcmp(data, sent, size) == 0);
        mw_value_destroy(echo);
    }
    free(sent);
    mw_mesh_destroy(far);
    dismiss(probes);
    dismiss_pair(couriers);
}

static void each_actors_messages_arrive_once_and_in_order(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *couriers = spawn_couriers(client, "host=2,gpu=3", NULL);
    mw_mesh *testers = spawn_class(client, "host=2", "tester");
    mw_call_options least = {.size = sizeof least, .reducer = MW_REDUCE_MIN};
    SUCCEEDS(mw_await(
        mw_call(couriers, "burst", "{to: M, count: i, size: i}", testers, 600, 150001), &err));
    assert_int_equal(await_int(mw_call_with(testers, "count", &least, "")), 6 * 600);
    dismiss(testers);
    dismiss(couriers);
}

static void waiting_for_oneself_is_an_error(void **state) {
    pair couriers = spawn_pair(((cluster *)*state)->client);
    FAILS(MW_DEADLOCK, "call to itself",
          mw_await(mw_call(couriers.first, "wait_for_self", "s", "one"), &err));
    FAILS(MW_DEADLOCK, "after 0 replies",
          mw_await(mw_call(couriers.first, "wait_for_self", "s", "all"), &err));
    FAILS(MW_DEADLOCK, "after 1 replies",
          mw_await(mw_call(couriers.first, "wait_for_self", "s", "stream"), &err));
    /* The messages were sent all the same. */
    while (await_int(mw_call(couriers.first, "relay", "{to: M, endpoint: s}", couriers.second,
                             "note")) < 3)
        continue;
    assert_int_equal(await_int(mw_call(couriers.first, "note", "")), 4);
    for (int i = 0; i < 20; i++)
        SUCCEEDS(mw_await(mw_call(couriers.first, "relay", "{to: M, endpoint: s, members: i}",
                                  couriers.both, "note", MW_ANY_MEMBER),
                          &err));
    FAILS(MW_DEADLOCK, "its own end",
          mw_await(mw_call(couriers.first, "wait_for_self", "s", "stop"), &err));
    dismiss_pair(couriers);
}

static void a_full_mailbox_ends_an_actors_patience(void **state) {
    cluster *self = *state;
    pair couriers = spawn_pair(self->client);
    static const char burst[] = "{to: M, count: i, size: i, patience: f}";
    for (int whole = 0; whole < 2; whole++) {
        mw_mesh *tester = spawn_class(self->client, "", "tester");
        int gate = hold_actor(self, tester);
        FAILS(MW_MAILBOX_FULL, "waiting for 0.2 seconds",
              mw_await(mw_call(couriers.second, "burst", burst, tester, whole ? 1000000 : 1,
                               whole ? 999 : 20 << 20, 0.2),
                       &err));
        close(gate);
        /* A message that was given up midway is dropped, and holds nothing up. */
        int64_t handled = await_int(mw_call(couriers.second, "relay", "{endpoint: s}", "count"));
        assert_in_range(handled, whole ? 7000 : 0, whole ? 8000 : 0);
        dismiss(tester);
    }
    dismiss_pair(couriers);
}

static void an_actors_deadline_cancels_its_call(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    pair couriers = spawn_pair(client);
    mw_mesh *probes = spawn_probes(client, "host=2");
    FAILS(MW_TIMEOUT, "timed out",
          mw_await(mw_call(couriers.first, "relay", "{to: M, endpoint: s, argument: i, timeout: f}",
                           probes, "sleep", 1000, 0.1),
                   &err));
    SUCCEEDS(mw_await(mw_call(probes, "get", ""), &err));
    dismiss(probes);
    dismiss_pair(couriers);
}

static void a_stop_does_not_overtake_its_senders_casts(void **state) {
    cluster *self = *state;
    char path[PATH_MAX];
    pair couriers = spawn_pair(self->client);
    mw_mesh *hosts;
    mw_mesh *tester;
    mw_value *file;
    SUCCEEDS(mw_mesh_hosts(couriers.second, &hosts, &err));
    SUCCEEDS(mw_value_create(&file, &err, "s", cluster_path(self, "count", path)));
    mw_spawn_options options = {
        .size = sizeof options, .module = MW_TEST_ACTORS, .init = file, .beside = hosts};
    SUCCEEDS(mw_await_mesh(mw_spawn(self->client, "", "tester", &options), &tester, &err));
    SUCCEEDS(mw_await(mw_call(couriers.first, "burst", "{to: M, count: i, size: i, stop: t}",
                              tester, 100, 300000, true),
                      &err));
    assert_int_equal(read_number(path), 100);
    mw_value_destroy(file);
    mw_mesh_destroy(hosts);
    dismiss(tester);
    dismiss_pair(couriers);
}

static void a_reference_means_nothing_to_another_tenant(void **state) {
    cluster *self = *state;
    mw_client *bob = cluster_connect(self, "bob");
    mw_mesh *probes = spawn_probes(self->client, "host=2");
    pair own = spawn_pair(self->client);
    pair others = spawn_pair(bob);
    static const char ask[] = "{to: M, endpoint: s, reducer: i}";
    SUCCEEDS(mw_await(mw_call(own.both, "relay", ask, probes, "get", MW_REDUCE_SUM), &err));
    FAILS(MW_NOT_FOUND, "unknown mesh",
          mw_await(mw_call(others.both, "relay", ask, probes, "get", MW_REDUCE_SUM), &err));
    dismiss_pair(others);
    dismiss_pair(own);
    dismiss(probes);
    mw_client_destroy(bob);
}

static void an_actor_drives_tensors(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *courier = spawn_couriers(client, "", NULL);
    mw_mesh *engines;
    mw_value *value;
    double sum;
    SUCCEEDS(mw_await_mesh(mw_spawn(client, "host=2,gpu=2", "engine", NULL), &engines, &err));
    SUCCEEDS(mw_await_value(mw_call(courier, "add_up_tensors", "M", engines), &value, &err));
    SUCCEEDS(mw_value_read(value, &err, "f", &sum));
    assert_true(sum == 6);
    mw_value_destroy(value);
    dismiss(engines);
    dismiss(courier);
}

static void actors_reach_each_other_while_the_service_stands_still(void **state) {
    (void)state;
    char cue[PATH_MAX];
    char outcome[PATH_MAX];
    char status = -1;
    cluster *self = cluster_start(2, true);
    pair couriers = spawn_pair(self->client);
    mw_mesh *testers = spawn_class(self->client, "host=2,gpu=2", "tester");
    SUCCEEDS(mw_await(mw_call(couriers.first, "relay", "{to: M, endpoint: s, reducer: i}", testers,
                              "count", MW_REDUCE_SUM),
                      &err));
    REQUIRE(mkfifo(cluster_path(self, "cue", cue), 0600) == 0 &&
            mkfifo(cluster_path(self, "outcome", outcome), 0600) == 0);
    SUCCEEDS(mw_cast(couriers.first, "count_on_cue", &err, "[s, s]", cue, outcome));
    int fd = open(cue, O_WRONLY | O_CLOEXEC);
    REQUIRE(fd >= 0 && kill(self->service, SIGSTOP) == 0 &&
            waitpid(self->service, NULL, WUNTRACED) == self->service);
    close(fd);
    fd = open(outcome, O_RDONLY | O_CLOEXEC);
    REQUIRE(fd >= 0 && read(fd, &status, 1) == 1);
    close(fd);
    assert_int_equal(kill(self->service, SIGCONT), 0);
    assert_int_equal(status, MW_OK);
    dismiss(testers);
    dismiss_pair(couriers);
    cluster_stop(self);
}

static void an_actors_calls_fail_with_a_crash_or_a_lost_host(void **state) {
    (void)state;
    cluster *self = cluster_start(2, true);
    pair couriers = spawn_pair(self->client);
    mw_mesh *probes = spawn_probes(self->client, "host=2,gpu=2");
    mw_mesh *crashing = slice_of(probes, "host=1,gpu=0");
    mw_mesh *lost = slice_of(probes, "host=1,gpu=1");
    mw_mesh *near = slice_of(probes, "host=0,gpu=0");
    static const char ask[] = "{to: M, endpoint: s, argument: i}";
    FAILS(MW_CRASHED, "SIGSEGV",
          mw_await(mw_call(couriers.first, "relay", ask, crashing, "crash", 0), &err));
    mw_future *waiting = mw_call(couriers.first, "relay", ask, lost, "sleep", 1000);
    FAILS(MW_TIMEOUT, "", mw_future_wait(waiting, 0.2, &err));
    cluster_signal(&self->agents[1], SIGKILL);
    mw_error first;
    mw_status code = mw_await(waiting, &first);
    /* Whichever the agent notices first. */
    REQUIRE((code == MW_HOST_LOST || code == MW_UNAVAILABLE) && strstr(first.message, "host1"));
    FAILS(MW_HOST_LOST, "host1", mw_await(mw_call(lost, "get", ""), &err));
    FAILS(MW_HOST_LOST, "host1",
          mw_await(mw_call(couriers.first, "relay", ask, lost, "get", 0), &err));
    assert_int_equal(await_int(mw_call(couriers.first, "relay", ask, near, "add", 2)), 2);
    mw_mesh_destroy(crashing);
    mw_mesh_destroy(lost);
    mw_mesh_destroy(near);
    dismiss(probes);
    dismiss_pair(couriers);
    cluster_stop(self);
}

/* Each host gets its own senders' messages first, so the two testers see opposite orders. */
static void large_multicasts_of_several_senders_do_not_wait_for_each_other(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *couriers = spawn_couriers(client, "host=2,gpu=2", NULL);
    mw_mesh *testers = spawn_class(client, "host=2", "tester");
    mw_call_options least = {.size = sizeof least, .reducer = MW_REDUCE_MIN};
    SUCCEEDS(mw_await(mw_call(couriers, "burst", "{to: M, count: i, size: i, patience: f}", testers,
                              16, 12 << 20, 20.0),
                      &err));
    assert_int_equal(await_int(mw_call_with(testers, "count", &least, "")), 4 * 16);
    dismiss(testers);
    dismiss(couriers);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_actor_calls_a_mesh_across_hosts),
        cmocka_unit_test(large_values_go_both_ways),
        cmocka_unit_test(each_actors_messages_arrive_once_and_in_order),
        cmocka_unit_test(waiting_for_oneself_is_an_error),
        cmocka_unit_test(a_full_mailbox_ends_an_actors_patience),
        cmocka_unit_test(an_actors_deadline_cancels_its_call),
        cmocka_unit_test(a_stop_does_not_overtake_its_senders_casts),
        cmocka_unit_test(a_reference_means_nothing_to_another_tenant),
        cmocka_unit_test(an_actor_drives_tensors),
        cmocka_unit_test(actors_reach_each_other_while_the_service_stands_still),
        cmocka_unit_test(an_actors_calls_fail_with_a_crash_or_a_lost_host),
        cmocka_unit_test(large_multicasts_of_several_senders_do_not_wait_for_each_other),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
