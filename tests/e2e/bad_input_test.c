/* Requests that make no sense. Each is refused with its cause, and the cluster goes on. */
#include "api/limits.h"
#include "api/wire.h"
#include "tests/e2e/subject.h"

static void bad_targets_are_named(void **state) {
    letter out;
    grpc_status_code code;
    address(&out, "", "nope");
    rpc *call = rpc_open(*state, "alice", MESH("Call"));
    rpc_send(call, &out.call.base);
    FAILS(MW_NOT_FOUND, "unknown endpoint \"nope\"", rpc_close(call, &code, &err));
    assert_int_equal(code, GRPC_STATUS_NOT_FOUND);
    address(&out, "rack=1", "count");
    FAILS(MW_INVALID_ARGUMENT, "unknown label",
          rpc_run(*state, MESH("Cast"), &out.cast.base, &err));
    Pb__Region region = PB__REGION__INIT;
    region.offset = 2;
    out.target.members_case = PB__TARGET__MEMBERS_REGION;
    out.target.region = &region;
    FAILS(MW_INVALID_ARGUMENT, "the mesh has 0 to 1",
          rpc_run(*state, MESH("Call"), &out.call.base, &err));
    region.offset = 1;
    out.target.incarnation = 9;
    FAILS(MW_STALE, "incarnation 1", rpc_run(*state, MESH("Call"), &out.call.base, &err));
    out.target.name = "\xff";
    FAILS(MW_INVALID_ARGUMENT, "Target.name is not UTF-8",
          rpc_run(*state, MESH("Call"), &out.call.base, &err));
    out.call.target = NULL;
    FAILS(MW_INVALID_ARGUMENT, "names no mesh",
          rpc_run(*state, MESH("Call"), &out.call.base, &err));
    FAILS(MW_UNSUPPORTED, "no method", rpc_run(*state, MESH("Nope"), &out.call.base, &err));
    FAILS(MW_INVALID_ARGUMENT, "no request",
          rpc_close(rpc_open(*state, "alice", MESH("Stop")), NULL, &err));
}

static void an_id_is_no_key_to_another_tenants_mesh(void **state) {
    mw_value *meshes;
    int64_t id;
    letter out;
    mw_client_destroy(cluster_connect(*state, "bob"));
    SUCCEEDS(mw_await_value(mw_list_meshes(((cluster *)*state)->client), &meshes, &err));
    SUCCEEDS(mw_value_read(meshes, &err, "[{id: I}]", &id));
    mw_value_destroy(meshes);
    address(&out, "", "quit");
    out.target = (Pb__Target)PB__TARGET__INIT;
    out.target.mesh_case = PB__TARGET__MESH_ID;
    out.target.id = (uint64_t)id;
    rpc *call = rpc_open(*state, "bob", MESH("Cast"));
    rpc_send(call, &out.cast.base);
    FAILS(MW_NOT_FOUND, "unknown mesh", rpc_close(call, NULL, &err));
    /* As for any id that is unknown; the tear-down finds the subject running. */
    Pb__StopRequest stop = PB__STOP_REQUEST__INIT;
    stop.target = &out.target;
    call = rpc_open(*state, "bob", MESH("Stop"));
    rpc_send(call, &stop.base);
    SUCCEEDS(rpc_close(call, NULL, &err));
}

/* Lists within lists, written from the inside out. */
static mw_bytes nest(uint8_t *room, size_t size, int depth) {
    uint8_t *start = room + size;
    for (int field = 0; field < 2 * depth; field++) {
        uint8_t head[MW_FIELD_HEAD_MAX];
        const uint8_t *end = mw_wire_put_head(head, field % 2 ? MW_LIST : 1, MW_WIRE_BYTES,
                                              (uint64_t)(room + size - start));
        start -= end - head;
        memcpy(start, head, (size_t)(end - head));
    }
    return (mw_bytes){start, (size_t)(room + size - start)};
}

static void a_value_nested_100000_deep_is_refused_however_it_comes(void **state) {
    static uint8_t room[MW_MIB];
    mw_bytes deep = nest(room, sizeof room, 100000);
    letter out;
    address(&out, "host=1", "count");
    out.call.argument = mw_binary(deep);
    FAILS(MW_TOO_LARGE, "nested more than 30", rpc_run(*state, MESH("Call"), &out.call.base, &err));

    Pb__ActorSpec actors = PB__ACTOR_SPEC__INIT;
    actors.class_name = "probe";
    actors.init = mw_binary(deep);
    Pb__SpawnRequest spawn = PB__SPAWN_REQUEST__INIT;
    spawn.name = "deep";
    spawn.actors = &actors;
    FAILS(MW_TOO_LARGE, "nested more than 30", rpc_run(*state, MESH("Spawn"), &spawn.base, &err));

    /* In chunks no router sees it whole, so it is the proc that refuses. */
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    out.call.argument.len = 0;
    send_on_link(link, 1, PB__REQUEST__KIND_CALL, &out.call, deep.size);
    Pb__Request chunk = PB__REQUEST__INIT;
    chunk.sequence = 2;
    chunk.kind_case = PB__REQUEST__KIND_CHUNK;
    chunk.chunk = &out.chunk;
    out.chunk.request = 1;
    mw_vector batch = {0};
    mw_batch_append(&batch, &chunk.base, deep);
    rpc_send_bytes(link, &batch);
    for (bool answered = false; !answered;) {
        const Pb__LinkResponse *responses = rpc_receive(link, &pb__link_response__descriptor);
        REQUIRE(responses);
        for (size_t i = 0; i < responses->n_responses; i++) {
            const Pb__Response *response = responses->responses[i];
            answered |= response->last;
            if (response->last)
                assert_int_equal(response->call->replies[0]->error->code, MW_TOO_LARGE);
        }
    }
    SUCCEEDS(rpc_close(link, NULL, &err));
}

static void bytes_that_are_no_message_are_refused(void **state) {
    static const char *const methods[] = {MESH("Spawn"), MESH("Call"), MESH("Upload"), MESH("Link"),
                                          "/grpc.health.v1.Health/Check"};
    for (size_t i = 0; i < sizeof methods / sizeof *methods; i++) {
        rpc *call = rpc_open(*state, "alice", methods[i]);
        mw_vector junk = {0};
        mw_vector_append(&junk, "\x0a\xff\xff\x03junk", 8);
        rpc_send_bytes(call, &junk);
        FAILS(i == 3 ? MW_PROTOCOL_ERROR : MW_INVALID_ARGUMENT, "malformed",
              rpc_close(call, NULL, &err));
    }
}

static void an_upload_must_be_what_it_claims(void **state) {
    Pb__UploadRequest upload = PB__UPLOAD_REQUEST__INIT;
    upload.digest = "ab";
    upload.size = 8;
    upload.data = (ProtobufCBinaryData){4, (uint8_t *)"data"};
    FAILS(MW_INVALID_ARGUMENT, "not a SHA-256",
          rpc_run(*state, MESH("Upload"), &upload.base, &err));
    upload.digest = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";
    upload.offset = 4;
    FAILS(MW_INVALID_ARGUMENT, "0 bytes have come",
          rpc_run(*state, MESH("Upload"), &upload.base, &err));
    upload.offset = 0;
    SUCCEEDS(rpc_run(*state, MESH("Upload"), &upload.base, &err));

    Pb__ActorSpec actors = PB__ACTOR_SPEC__INIT;
    actors.class_name = "tester";
    actors.module = upload.digest;
    Pb__SpawnRequest spawn = PB__SPAWN_REQUEST__INIT;
    spawn.name = "early";
    spawn.actors = &actors;
    FAILS(MW_NOT_FOUND, "upload all of it", rpc_run(*state, MESH("Spawn"), &spawn.base, &err));
    upload.offset = 4;
    FAILS(MW_INVALID_ARGUMENT, "have the digest",
          rpc_run(*state, MESH("Upload"), &upload.base, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SUBJECT(bad_targets_are_named),
        WITH_SUBJECT(an_id_is_no_key_to_another_tenants_mesh),
        WITH_SUBJECT(a_value_nested_100000_deep_is_refused_however_it_comes),
        WITH_SUBJECT(bytes_that_are_no_message_are_refused),
        WITH_SUBJECT(an_upload_must_be_what_it_claims),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
