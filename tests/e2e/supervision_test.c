/* Who hears of a failure, and a tenant's events. */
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
        cmocka_unit_test(the_history_is_bounded),
    };
    return pipe(heard) || cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
