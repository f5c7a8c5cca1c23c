/* Who hears of a failure, restarts, and a tenant's events. */
#include "tests/e2e/cluster.h"

#include <signal.h>
#include <unistd.h>

static int heard[2];

static void note(const mw_event *event, void *unused) {
    (void)unused;
    if (write(heard[1], event, sizeof *event) != sizeof *event)
        abort();
}

static mw_event expect_event(mw_event_kind kind, const char *words) {
    mw_event event;
    assert_int_equal(read(heard[0], &event, sizeof event), sizeof event);
    if (event.kind != kind || !strstr(event.error.message, words))
        FAIL_TEST("expected %d \"%s\", got %d \"%s\"", kind, words, event.kind,
                  event.error.message);
    return event;
}

static mw_mesh *spawn_parent(mw_client *client, const char *class_name) {
    mw_spawn_options options = {.size = sizeof options, .module = MW_BUILD_DIR "/tests/parents.so"};
    mw_mesh *mesh;
    mw_client_on_failure(client, note, NULL);
    SUCCEEDS(mw_await_mesh(mw_spawn(client, "", class_name, &options), &mesh, &err));
    return mesh;
}

/* Gives the child on the second host. */
static mw_mesh *adopt(mw_client *client, const mw_mesh *parent, const char *name, mw_mesh **all) {
    mw_value *reference;
    SUCCEEDS(mw_await_value(mw_call_one(parent, "adopt", "s", name), &reference, &err));
    SUCCEEDS(mw_await_mesh(mw_mesh_open(client, reference), all, &err));
    mw_value_destroy(reference);
    return slice_of(*all, "host=1");
}

static void crash(const mw_mesh *probes) {
    FAILS(MW_CRASHED, "", mw_await(mw_call(probes, "crash", ""), &err));
}

static void an_unhandled_failure_climbs_to_the_client_with_its_causes(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *meshes[4];
    mw_mesh *top = spawn_parent(client, "bystander");
    meshes[1] = adopt(client, top, "bystander", &meshes[0]);
    meshes[3] = adopt(client, meshes[1], "probe", &meshes[2]);
    crash(meshes[3]);
    mw_event event = expect_event(MW_EVENT_FAILED, "mesh \"bystander\" at host=1");
    assert_int_equal(event.error.code, MW_ACTOR_FAILED);
    REQUIRE(strstr(event.error.message, "mesh \"probe\" at host=1"));
    FAILS(MW_ACTOR_FAILED, "SIGSEGV", mw_await(mw_call(top, "count", ""), &err));
    for (int i = 0; i < 4; i++)
        mw_mesh_destroy(meshes[i]);
    dismiss(top);
}

static void a_supervisor_lives_until_its_handler_fails(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *parent = spawn_parent(client, "parent");
    mw_mesh *probes;
    mw_mesh *second = adopt(client, parent, "probe", &probes);
    crash(second);
    while (await_int(mw_call(parent, "count", "")) != 1)
        usleep(1000);
    mw_mesh *first = slice_of(probes, "host=0");
    crash(first);
    REQUIRE(strstr(expect_event(MW_EVENT_FAILED, "rank 0 is one too many").error.message, "SEGV"));
    mw_mesh_destroy(first);
    mw_mesh_destroy(second);
    mw_mesh_destroy(probes);
    dismiss(parent);
}

static void a_tenant_follows_its_own_events_in_order(void **state) {
    cluster *self = *state;
    mw_client *bob = cluster_connect(self, "bob");
    mw_future *following = mw_events(bob, true, note, NULL);
    mw_mesh *probes = spawn_probes(bob, "host=2,gpu=2");
    mw_mesh *one = slice_of(probes, "host=1,gpu=1");
    assert_int_equal(expect_event(MW_EVENT_SPAWNED, "").number, 1);
    crash(one);
    assert_int_equal(expect_event(MW_EVENT_FAILED, "SIGSEGV").rank, 3);
    cluster_signal(&self->agents[1], SIGKILL);
    assert_int_equal(expect_event(MW_EVENT_HOST_LOST, "on host1").count, 2);
    mw_mesh_destroy(one);
    dismiss(probes);
    assert_int_equal(expect_event(MW_EVENT_STOPPED, "").number, 4);
    mw_future_cancel(following);
    FAILS(MW_CANCELLED, "", mw_await(following, &err));
    mw_client_destroy(bob);
    cluster_start_agent(self, 1);
}

static mw_future *following;

/* Passes over the history, and over the spawns and stops. */
static void note_member(const mw_event *event, void *since) {
    if (event->count && event->number > *(uint64_t *)since)
        note(event, NULL);
}

static void keep_number(const mw_event *event, void *last) {
    *(uint64_t *)last = event->number;
}

static int follow(void **state) {
    static uint64_t since;
    mw_client *client = ((cluster *)*state)->client;
    mw_client_on_failure(client, NULL, NULL);
    SUCCEEDS(mw_await(mw_events(client, false, keep_number, &since), &err));
    following = mw_events(client, true, note_member, &since);
    return 0;
}

static int stop_following(void **state) {
    (void)state;
    mw_future_cancel(following);
    return mw_await(following, NULL) != MW_CANCELLED;
}

static mw_mesh *spawn_with(void **state, const char *shape, const char *class_name, int init,
                           mw_spawn_options options) {
    mw_value *argument;
    mw_mesh *mesh;
    SUCCEEDS(mw_value_create(&argument, &err, "i", init));
    options.size = sizeof options;
    options.init = argument;
    options.module = strcmp(class_name, "probe") == 0 ? NULL : MW_BUILD_DIR "/tests/parents.so";
    SUCCEEDS(mw_await_mesh(mw_spawn(((cluster *)*state)->client, shape, class_name, &options),
                           &mesh, &err));
    mw_value_destroy(argument);
    return mesh;
}

static const mw_call_options sum = {.size = sizeof sum, .reducer = MW_REDUCE_SUM};

static void a_failed_rank_starts_afresh_until_its_count_is_used(void **state) {
    mw_mesh *probes = spawn_with(state, "host=2", "probe", 10, (mw_spawn_options){.restarts = 2});
    mw_mesh *far = slice_of(probes, "host=1");
    pid_t victim = pid_of(probes, 1);
    mw_future *asleep = mw_call(far, "sleep", "i", 300);
    mw_future *queued = mw_call(far, "add", "i", 1000);
    SUCCEEDS(mw_cast(probes, "add", &err, "i", 1));
    SUCCEEDS(mw_client_flush(((cluster *)*state)->client, 60, &err));
    assert_int_equal(kill(victim, SIGKILL), 0);
    FAILS(MW_KILLED, "", mw_await(asleep, &err));
    FAILS(MW_KILLED, "", mw_await(queued, &err));
    assert_true(expect_event(MW_EVENT_FAILED, "SIGKILL").restarting);
    assert_int_equal(expect_event(MW_EVENT_RESTARTED, "").incarnation, 2);
    assert_int_equal(await_int(mw_call_with(probes, "get", &sum, "")), 11 + 10);
    SUCCEEDS(mw_cast(far, "fail", &err, ""));
    expect_event(MW_EVENT_FAILED, "under a cast");
    assert_int_equal(expect_event(MW_EVENT_RESTARTED, "").incarnation, 3);
    crash(far);
    assert_false(expect_event(MW_EVENT_FAILED, "at crash").restarting);
    mw_mesh_destroy(far);
    dismiss(probes);
}

static void a_whole_mesh_restarts_for_one_failure_unless_a_host_is_lost(void **state) {
    cluster *self = *state;
    mw_mesh *probes = spawn_with(state, "host=2,gpu=2", "probe", 10,
                                 (mw_spawn_options){.restarts = 5, .restart_all = true});
    mw_mesh *one = slice_of(probes, "host=0,gpu=1");
    assert_int_equal(await_int(mw_call_with(probes, "add", &sum, "i", 1)), 44);
    crash(one);
    assert_int_equal(expect_event(MW_EVENT_FAILED, "SIGSEGV").rank, 1);
    for (int i = 0; i < 4; i++)
        assert_int_equal(expect_event(MW_EVENT_RESTARTED, "").incarnation, 2);
    assert_int_equal(await_int(mw_call_with(probes, "get", &sum, "")), 40);
    cluster_signal(&self->agents[1], SIGKILL);
    assert_false(expect_event(MW_EVENT_HOST_LOST, "").restarting);
    crash(one);
    assert_false(expect_event(MW_EVENT_FAILED, "").restarting);
    mw_mesh_destroy(one);
    dismiss(probes);
    cluster_start_agent(self, 1);
}

static void a_restart_spares_the_owner_and_a_failed_init_uses_one(void **state) {
    mw_mesh *parent = spawn_with(state, "", "bystander", 2, (mw_spawn_options){.restarts = 2});
    mw_mesh *probes;
    mw_mesh *far = adopt(((cluster *)*state)->client, parent, "probe", &probes);
    SUCCEEDS(mw_await(mw_call(parent, "poke", ""), &err));
    crash(far);
    expect_event(MW_EVENT_FAILED, "SIGSEGV");
    expect_event(MW_EVENT_RESTARTED, "");
    SUCCEEDS(mw_await(mw_call(parent, "poke", ""), &err));
    crash(far);
    expect_event(MW_EVENT_FAILED, "SIGSEGV");
    expect_event(MW_EVENT_FAILED, "its child failed");
    expect_event(MW_EVENT_FAILED, "incarnation 2 is unlucky");
    assert_int_equal(expect_event(MW_EVENT_RESTARTED, "").incarnation, 3);
    FAILS(MW_INVALID_ARGUMENT, "restart policy",
          mw_await(
              mw_spawn_actors(parent, "probe",
                              &(mw_spawn_options){.size = sizeof(mw_spawn_options), .restarts = 1}),
              &err));
    mw_mesh_destroy(far);
    mw_mesh_destroy(probes);
    dismiss(parent);
}

static void a_stop_does_not_wait_for_a_restart(void **state) {
    mw_mesh *probe = spawn_with(state, "", "probe", 0,
                                (mw_spawn_options){.restarts = 1, .restart_backoff = 3600});
    crash(probe);
    assert_true(expect_event(MW_EVENT_FAILED, "").restarting);
    crash(probe);
    dismiss(probe);
}

#define FOLLOWING(test) cmocka_unit_test_setup_teardown(test, follow, stop_following)

static void count_event(const mw_event *event, void *count) {
    (void)event;
    ++*(int *)count;
}

static void the_history_is_bounded(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *procs = spawn_probes(client, "");
    int count = 0;
    for (int i = 0; i < 520; i++) {
        mw_mesh *guest;
        SUCCEEDS(mw_await_mesh(mw_spawn_actors(procs, "probe", NULL), &guest, &err));
        dismiss(guest);
    }
    SUCCEEDS(mw_await(mw_events(client, false, count_event, &count), &err));
    assert_int_equal(count, 1024);
    dismiss(procs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_unhandled_failure_climbs_to_the_client_with_its_causes),
        cmocka_unit_test(a_supervisor_lives_until_its_handler_fails),
        cmocka_unit_test(a_tenant_follows_its_own_events_in_order),
        FOLLOWING(a_failed_rank_starts_afresh_until_its_count_is_used),
        FOLLOWING(a_whole_mesh_restarts_for_one_failure_unless_a_host_is_lost),
        FOLLOWING(a_restart_spares_the_owner_and_a_failed_init_uses_one),
        FOLLOWING(a_stop_does_not_wait_for_a_restart),
        cmocka_unit_test(the_history_is_bounded),
    };
    return pipe(heard) || cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
