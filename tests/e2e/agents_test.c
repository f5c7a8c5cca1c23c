/* What an agent does with bad input from its procs, and with its peers' streams. */
#include "tests/e2e/rpc.h"

#include <milkweed/v1/agent.pb-c.h>
#include <stdio.h>

static mw_mesh *spawn_rogues(mw_client *client, const mw_value *init) {
    mw_mesh *mesh;
    mw_spawn_options options = {
        .size = sizeof options, .module = MW_BUILD_DIR "/tests/rogues.so", .init = init};
    SUCCEEDS(mw_await_mesh(mw_spawn(client, "host=2", "rogue", &options), &mesh, &err));
    return mesh;
}

static void a_request_that_the_service_cannot_decode_fails_alone(void **state) {
    mw_mesh *rogues = spawn_rogues(((cluster *)*state)->client, NULL);
    SUCCEEDS(mw_await(mw_call(rogues, "send_dense_request", ""), &err));
    dismiss(rogues);
}

static void only_the_known_fields_of_an_endpoint_reach_the_service(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_value *dense;
    SUCCEEDS(mw_value_create(&dense, &err, "t", true));
    dismiss(spawn_rogues(client, dense));
    mw_value_destroy(dense);
    assert_int_equal(await_count(mw_list_hosts(client)), 2);
}

static void a_descriptor_that_is_slow_to_close_holds_nothing_up(void **state) {
    mw_mesh *rogues = spawn_rogues(((cluster *)*state)->client, NULL);
    mw_call_options options = {.size = sizeof options, .timeout = 20};
    SUCCEEDS(mw_await(mw_call_with(rogues, "give_lingering_socket", &options, ""), &err));
    dismiss(rogues);
}

static void send_frame(rpc *stream, const ProtobufCMessage *frame) {
    mw_vector batch = {0};
    mw_batch_append(&batch, frame, (mw_bytes){0});
    rpc_send_bytes(stream, &batch);
}

/* Asks the service, as the agent of host3 would, where a mesh's first host is. */
static void find_peer(const cluster *self, const mw_mesh *mesh, char *address, size_t size) {
    Pb__ListMeshesRequest list = PB__LIST_MESHES_REQUEST__INIT;
    rpc *listing = rpc_open(self, "alice", "/milkweed.v1.Mesh/ListMeshes");
    rpc_send(listing, &list.base);
    const Pb__ListMeshesResponse *meshes =
        rpc_receive(listing, &pb__list_meshes_response__descriptor);
    REQUIRE(meshes && meshes->n_meshes == 1);
    Pb__Report report = PB__REPORT__INIT;
    report.kind_case = PB__REPORT__KIND_WANT_ROUTE;
    report.want_route = meshes->meshes[0]->id;
    rpc_abandon(listing);
    rpc *uplink = rpc_open_as_host(self, "host3", NULL, self->address, "/milkweed.v1.Agent/Join");
    send_frame(uplink, &report.base);
    const Pb__JoinResponse *batch = rpc_receive(uplink, &pb__join_response__descriptor);
    REQUIRE(batch && batch->orders[0]->kind_case == PB__ORDER__KIND_ROUTE);
    const Pb__Placement *placement = batch->orders[0]->route->placements[0];
    assert_string_equal(placement->host, mw_mesh_get_host_name(mesh, 0));
    snprintf(address, size, "127.0.0.1:%u", placement->peer_port);
    rpc_abandon(uplink);
}

/* Whether the peer acknowledges a message of an actor's link. */
static bool is_heard(rpc *stream, uint64_t sequence) {
    Pb__Withdraw confirm = PB__WITHDRAW__INIT;
    confirm.sender = UINT64_C(1) << 62 | 1;
    confirm.sequence = sequence;
    Pb__Order order = PB__ORDER__INIT;
    order.kind_case = PB__ORDER__KIND_CONFIRM;
    order.confirm = &confirm;
    send_frame(stream, &order.base);
    return rpc_receive(stream, &pb__reach_response__descriptor);
}

static void a_hosts_new_stream_ends_its_old_one(void **state) {
    cluster *self = *state;
    char address[32];
    rpc *streams[2];
    mw_mesh *probe = spawn_probes(self->client, "");
    find_peer(self, probe, address, sizeof address);
    for (uint64_t i = 0; i < 2; i++) {
        streams[i] = rpc_open_as_host(self, "host2", mw_mesh_get_host_name(probe, 0), address,
                                      "/milkweed.v1.Peer/Reach");
        assert_true(is_heard(streams[i], i + 1));
    }
    assert_false(is_heard(streams[0], 2));
    FAILS(MW_UNAVAILABLE, "dialled again", rpc_close(streams[0], NULL, &err));
    assert_true(is_heard(streams[1], 3));
    rpc_abandon(streams[1]);
    dismiss(probe);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_request_that_the_service_cannot_decode_fails_alone),
        cmocka_unit_test(only_the_known_fields_of_an_endpoint_reach_the_service),
        cmocka_unit_test(a_descriptor_that_is_slow_to_close_holds_nothing_up),
        cmocka_unit_test(a_hosts_new_stream_ends_its_old_one),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
