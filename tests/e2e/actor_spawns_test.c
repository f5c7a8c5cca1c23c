/* Host meshes, meshes as values, and actors that spawn. */
#include "tests/e2e/couriers.h"
#include "tests/e2e/gate.h"

static void assert_shape(const mw_mesh *mesh, const char *expected) {
    char text[MW_SHAPE_TEXT_MAX];
    assert_string_equal(mw_shape_format(mw_mesh_get_shape(mesh), text), expected);
}

static mw_status spawn_beside(mw_client *client, const mw_mesh *beside, const char *shape,
                              mw_mesh **mesh, mw_error *err) {
    mw_spawn_options options = {.size = sizeof options, .beside = beside};
    return mw_await_mesh(mw_spawn(client, shape, "probe", &options), mesh, err);
}

static void new_procs_go_beside_old_ones(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *old = spawn_probes(client, "hosts=2,gpu=2");
    mw_mesh *hosts;
    mw_mesh *probes;
    SUCCEEDS(mw_mesh_hosts(old, &hosts, &err));
    assert_shape(hosts, "hosts=2");
    static const struct {
        bool of_hosts;
        const char *on, *shape, *first, *last;
    } cases[] = {
        {true, "", "hosts=2,cpu=3", "host0", "host1"},
        {true, "hosts=::-1", "hosts=2,cpu=3", "host1", "host0"},
        {true, "hosts=1", "cpu=3", "host1", "host1"},
        {false, "hosts=1:,gpu=0", "hosts=1,cpu=3", "host1", "host1"},
        {false, "hosts=0", "cpu=3", "host0", "host0"},
        {false, "gpu=1", "hosts=2,cpu=3", "host0", "host1"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        mw_mesh *beside = slice_of(cases[i].of_hosts ? hosts : old, cases[i].on);
        SUCCEEDS(spawn_beside(client, beside, "cpu=3", &probes, &err));
        assert_shape(probes, cases[i].shape);
        uint32_t count = mw_shape_count(mw_mesh_get_shape(probes));
        assert_string_equal(mw_mesh_get_host_name(probes, 0), cases[i].first);
        assert_string_equal(mw_mesh_get_host_name(probes, count - 1), cases[i].last);
        assert_null(mw_mesh_get_host_name(probes, count));
        /* The host that names itself in an error is the one that has the member. */
        FAILS(MW_HANDLER_ERROR, cases[i].first, mw_await(mw_call(probes, "fail", ""), &err));
        mw_mesh_destroy(beside);
        dismiss(probes);
    }
    /* A host mesh outlives the mesh that it came from. */
    dismiss(old);
    SUCCEEDS(spawn_beside(client, hosts, "", &probes, &err));
    dismiss(probes);
    mw_mesh_destroy(hosts);
}

static void a_host_mesh_refuses_what_it_cannot_do(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *hosts;
    mw_mesh *none;
    SUCCEEDS(mw_hosts_create(client, (const char *[]){"host1", "host0", "host1", "host9"}, 4,
                             &hosts, &err));
    FAILS(MW_INVALID_ARGUMENT, "\"host1\" is given twice",
          spawn_beside(client, hosts, "", &none, &err));
    FAILS(MW_INVALID_ARGUMENT, "each host's", spawn_beside(client, hosts, "host=4", &none, &err));
    mw_mesh *last = slice_of(hosts, "host=2:");
    FAILS(MW_NOT_FOUND, "no host \"host9\"", spawn_beside(client, last, "", &none, &err));
    FAILS(MW_INVALID_ARGUMENT, "has no procs",
          mw_await(mw_spawn_actors(hosts, "probe", NULL), &err));
    FAILS(MW_INVALID_ARGUMENT, "cannot be stopped", mw_await(mw_stop(hosts, 0), &err));
    FAILS(MW_INVALID_ARGUMENT, "has no actors", mw_await(mw_barrier(hosts), &err));
    mw_mesh_destroy(last);
    mw_mesh_destroy(hosts);
}

static void a_view_survives_its_journey_as_a_value(void **state) {
    cluster *self = *state;
    mw_client *other = cluster_connect(self, "alice");
    mw_mesh *probes = spawn_probes(self->client, "host=2,gpu=4");
    mw_mesh *slice = slice_of(probes, "gpu=::-1");
    mw_mesh *one = slice_of(probes, "host=0,gpu=0");
    mw_mesh *split;
    mw_mesh *hosts;
    SUCCEEDS(mw_mesh_split(slice, "gpu", "a=2,b", &split, &err));
    mw_mesh *back = await_reference(other, mw_call(one, "echo", "{m: M}", split), "m");
    assert_shape(back, "host=2,a=2,b=2");
    for (uint32_t rank = 0; rank < 8; rank++)
        assert_int_equal(mw_mesh_base_rank(back, rank), mw_mesh_base_rank(split, rank));
    SUCCEEDS(mw_await(mw_call(back, "add", "i", 1), &err));
    SUCCEEDS(mw_mesh_hosts(back, &hosts, &err));
    mw_mesh *last = slice_of(hosts, "host=1");
    mw_mesh *host = await_reference(self->client, mw_call(one, "echo", "M", last), NULL);
    assert_string_equal(mw_mesh_get_host_name(host, 0), "host1");
    FAILS(MW_INVALID_ARGUMENT, "expected a port", mw_await(mw_call(one, "echo", "P", one), &err));
    FAILS(MW_INVALID_ARGUMENT, "expected a mesh, found null",
          mw_await(mw_mesh_open(other, NULL), &err));
    mw_mesh *handles[] = {slice, one, split, hosts, back, last, host};
    for (size_t i = 0; i < sizeof handles / sizeof *handles; i++)
        mw_mesh_destroy(handles[i]);
    dismiss(probes);
    mw_client_destroy(other);
}

static void an_actor_knows_where_it_is(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    pair couriers = spawn_pair(client);
    mw_mesh *mesh = await_reference(client, mw_call(couriers.second, "introduce", ""), "mesh");
    mw_mesh *self = await_reference(client, mw_call(couriers.second, "introduce", ""), "self");
    mw_mesh *host = await_reference(client, mw_call(couriers.second, "introduce", ""), "host");
    assert_shape(mesh, "host=2");
    assert_shape(self, "");
    assert_int_equal(mw_mesh_base_rank(self, 0), 1);
    assert_string_equal(mw_mesh_get_host_name(host, 0), "host1");
    mw_mesh_destroy(mesh);
    mw_mesh_destroy(self);
    mw_mesh_destroy(host);
    dismiss_pair(couriers);
}

static int pid_of_courier(const mw_mesh *courier) {
    mw_value *value;
    const char *tenant;
    int pid;
    SUCCEEDS(mw_await_value(mw_call(courier, "introduce", ""), &value, &err));
    SUCCEEDS(mw_value_read(value, &err, "{pid: i, tenant: s}", &pid, &tenant));
    assert_string_equal(tenant, "alice");
    mw_value_destroy(value);
    return pid;
}

static void an_actor_spawns_on_its_own_proc_and_host(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    pair couriers = spawn_pair(client);
    static const char order[] = "{class: s, where: s, shape: s}";
    mw_mesh *sibling = await_reference(
        client, mw_call(couriers.second, "spawn", order, "courier", "proc", ""), NULL);
    assert_int_equal(pid_of_courier(sibling), pid_of_courier(couriers.second));
    /* A guest finds its proc too. */
    mw_mesh *guest =
        await_reference(client, mw_call(sibling, "spawn", order, "probe", "proc", ""), NULL);
    assert_int_equal(pid_of(guest, 0), pid_of_courier(sibling));
    mw_mesh *near = await_reference(
        client, mw_call(couriers.second, "spawn", order, "probe", "host", "cpu=2"), NULL);
    assert_shape(near, "cpu=2");
    assert_string_equal(mw_mesh_get_host_name(near, 1), "host1");
    FAILS(MW_NOT_FOUND, "the module has courier",
          mw_await(mw_call(couriers.first, "spawn", order, "nope", "", ""), &err));
    mw_mesh_destroy(sibling);
    mw_mesh_destroy(guest);
    mw_mesh_destroy(near);
    dismiss_pair(couriers);
}

static void an_actors_meshes_end_with_it(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    for (int crash = 0; crash < 2; crash++) {
        mw_mesh *parent = spawn_couriers(client, "", NULL);
        mw_mesh *child =
            await_reference(client, mw_call(parent, "spawn", "{class: s}", "courier"), NULL);
        mw_mesh *probes = await_reference(
            client, mw_call(child, "spawn", "{class: s, shape: s}", "probe", "host=2"), NULL);
        int watches[] = {watch_process(pid_of(probes, 0)), watch_process(pid_of(probes, 1))};
        if (crash)
            FAILS(MW_EXITED, "status 3", mw_await(mw_call(parent, "crash", ""), &err));
        else
            SUCCEEDS(mw_await(mw_stop(parent, 0), &err));
        await_process_end(watches[0]);
        await_process_end(watches[1]);
        dismiss(probes);
        dismiss(child);
        dismiss(parent);
    }
}

static void what_a_cleanup_casts_is_handled_before_its_meshes_stop(void **state) {
    cluster *self = *state;
    char path[PATH_MAX];
    static const char *const places[] = {"host", "proc"};
    for (int i = 0; i < 2; i++) {
        mw_mesh *parent = spawn_couriers(self->client, "", NULL);
        /* The parent uploads the module itself. */
        SUCCEEDS(mw_await(
            mw_call(parent, "spawn", "{class: s, where: s, module: s, init: s, farewells: i}",
                    "tester", places[i], MW_TEST_ACTORS, cluster_path(self, places[i], path), 200),
            &err));
        int gate = hold_actor(self, parent);
        mw_future *queued = mw_call(parent, "relay", "{endpoint: s}", "count");
        mw_future *stop = mw_stop(parent, 60);
        SUCCEEDS(mw_await(mw_list_hosts(self->client), &err));
        close(gate);
        assert_int_equal(await_int(queued), 0);
        SUCCEEDS(mw_await(stop, &err));
        assert_int_equal(read_number(path), 200);
        mw_mesh_destroy(parent);
    }
}

static void an_init_may_spawn_and_give_out_references(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_value *init;
    SUCCEEDS(mw_value_create(&init, &err, "{spawn: {class: s, where: s}}", "probe", "proc"));
    mw_mesh *parents = spawn_couriers(client, "host=2,gpu=2", init);
    mw_call_options sum = {.size = sizeof sum, .reducer = MW_REDUCE_SUM};
    assert_int_equal(
        await_int(mw_call_with(parents, "relay", &sum, "{endpoint: s, argument: i}", "add", 2)), 8);
    dismiss(parents);
    mw_value_destroy(init);

    /* The registry casts to each newcomer, which is still in its init. */
    mw_mesh *registry = spawn_couriers(client, "", NULL);
    SUCCEEDS(mw_value_create(&init, &err, "{registry: M}", registry));
    mw_mesh *newcomers = spawn_couriers(client, "host=2,gpu=3", init);
    assert_int_equal(await_int(mw_call(registry, "relay", "{to: M, endpoint: s, reducer: i}",
                                       newcomers, "note", MW_REDUCE_SUM)),
                     6 * 2);
    mw_value_destroy(init);
    dismiss(newcomers);
    dismiss(registry);
}

static void a_stop_returns_when_the_meshs_descendants_have_ended(void **state) {
    cluster *self = *state;
    mw_mesh *parent = spawn_couriers(self->client, "", NULL);
    mw_mesh *child =
        await_reference(self->client, mw_call(parent, "spawn", "{class: s}", "courier"), NULL);
    mw_mesh *last =
        await_reference(self->client, mw_call(child, "spawn", "{class: s}", "courier"), NULL);
    int gate = hold_actor(self, last);
    mw_future *stop = mw_stop(parent, 0);
    FAILS(MW_TIMEOUT, "", mw_future_wait(stop, 0.3, &err));
    close(gate);
    SUCCEEDS(mw_await(stop, &err));
    assert_int_equal(await_count(mw_list_meshes(self->client)), 0);
    mw_mesh_destroy(last);
    mw_mesh_destroy(child);
    mw_mesh_destroy(parent);
}

static void a_parents_grace_covers_the_children_on_its_proc(void **state) {
    cluster *self = *state;
    for (int child_is_stuck = 0; child_is_stuck < 2; child_is_stuck++) {
        mw_mesh *parent = spawn_couriers(self->client, "", NULL);
        mw_mesh *child = await_reference(
            self->client, mw_call(parent, "spawn", "{class: s, where: s}", "courier", "proc"),
            NULL);
        int gate = hold_actor(self, child_is_stuck ? child : parent);
        SUCCEEDS(mw_await(mw_stop(parent, 0.1), &err));
        assert_int_equal(await_count(mw_list_meshes(self->client)), 0);
        close(gate);
        mw_mesh_destroy(child);
        mw_mesh_destroy(parent);
    }
}

/* The registry's cast to each newcomer waits for the init that is dialling the registry. */
static void an_actor_serves_its_ports_while_its_message_waits_for_an_init(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *registry = spawn_couriers(client, "", NULL);
    mw_value *port;
    mw_value *init;
    SUCCEEDS(mw_await_value(mw_call(registry, "open_channel", ""), &port, &err));
    SUCCEEDS(mw_value_create(&init, &err, "{registry: M, port: v}", registry, port));
    dismiss(spawn_couriers(client, "host=2", init));
    mw_value_destroy(init);
    mw_value_destroy(port);
    dismiss(registry);
}

static void a_stop_does_not_wait_for_ever_on_another_meshs_init(void **state) {
    cluster *self = *state;
    char path[PATH_MAX];
    mw_value *init;
    mw_mesh *newcomer;
    mw_mesh *registry = spawn_couriers(self->client, "", NULL);
    SUCCEEDS(mw_await(mw_call(registry, "spawn", "{class: s}", "probe"), &err));
    REQUIRE(mkfifo(cluster_path(self, "init", path), 0600) == 0);
    SUCCEEDS(mw_value_create(&init, &err, "{registry: M, gate: s}", registry, path));
    mw_spawn_options options = {.size = sizeof options, .module = COURIERS, .init = init};
    mw_future *spawn = mw_spawn(self->client, "", "courier", &options);
    FAILS(MW_TIMEOUT, "", mw_future_wait(spawn, 0.1, &err));
    int gate = open(path, O_WRONLY | O_CLOEXEC);
    REQUIRE(gate >= 0);
    dismiss(registry);
    close(gate);
    SUCCEEDS(mw_await_mesh(spawn, &newcomer, &err));
    mw_value_destroy(init);
    dismiss(newcomer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(new_procs_go_beside_old_ones),
        cmocka_unit_test(a_host_mesh_refuses_what_it_cannot_do),
        cmocka_unit_test(a_view_survives_its_journey_as_a_value),
        cmocka_unit_test(an_actor_knows_where_it_is),
        cmocka_unit_test(an_actor_spawns_on_its_own_proc_and_host),
        cmocka_unit_test(an_actors_meshes_end_with_it),
        cmocka_unit_test(what_a_cleanup_casts_is_handled_before_its_meshes_stop),
        cmocka_unit_test(an_init_may_spawn_and_give_out_references),
        cmocka_unit_test(a_stop_returns_when_the_meshs_descendants_have_ended),
        cmocka_unit_test(a_parents_grace_covers_the_children_on_its_proc),
        cmocka_unit_test(an_actor_serves_its_ports_while_its_message_waits_for_an_init),
        cmocka_unit_test(a_stop_does_not_wait_for_ever_on_another_meshs_init),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
