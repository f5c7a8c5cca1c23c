/* The plain RPCs and Link on the wire, from a client that may break every rule. Each test has the
 * detached mesh "subject", of two testers on two hosts. */
#include "api/limits.h"
#include "api/value_codec.h"
#include "api/wire.h"
#include "tests/e2e/gate.h"
#include "tests/e2e/rpc.h"

#define MESH(method) "/milkweed.v1.Mesh/" method

static mw_mesh *subject;
static mw_mesh *second; /* its member on the host that has an agent process of its own */

static int spawn_subject(void **state) {
    mw_spawn_options options = {
        .size = sizeof options, .name = "subject", .detached = true, .module = MW_TEST_ACTORS};
    SUCCEEDS(mw_await_mesh(mw_spawn(((cluster *)*state)->client, "host=2", "tester", &options),
                           &subject, &err));
    second = slice_of(subject, "host=1");
    return 0;
}

static int stop_subject(void **state) {
    (void)state;
    SUCCEEDS(mw_await(mw_call(subject, "count", ""), &err));
    mw_mesh_destroy(second);
    dismiss(subject);
    return 0;
}

/* A message to the subject, in each form that it can take. Not movable. */
typedef struct letter {
    Pb__Target target;
    Pb__CallRequest call;
    Pb__CastRequest cast;
    Pb__Chunk chunk;
    mw_buffer argument;
} letter;

static void address(letter *out, const char *on, const char *endpoint) {
    *out = (letter){
        PB__TARGET__INIT, PB__CALL_REQUEST__INIT, PB__CAST_REQUEST__INIT, PB__CHUNK__INIT, {0}};
    out->target.mesh_case = PB__TARGET__MESH_NAME;
    out->target.name = "subject";
    out->target.members_case = PB__TARGET__MEMBERS_ON;
    out->target.on = (char *)on;
    out->call.target = out->cast.target = out->chunk.target = &out->target;
    out->call.endpoint = out->cast.endpoint = (char *)endpoint;
}

static void enclose(letter *out, const char *format, ...) {
    mw_value *value;
    va_list arguments;
    va_start(arguments, format);
    SUCCEEDS(mw_value_vcreate(&value, (mw_backing){0}, &err, format, arguments));
    va_end(arguments);
    out->argument.size = 0;
    mw_value_encode(value, mw_buffer_extend(&out->argument, value->encoded_size));
    out->call.argument = out->cast.argument =
        mw_binary((mw_bytes){out->argument.data, out->argument.size});
    mw_value_destroy(value);
}

static void enclose_step(letter *out, int number, size_t size) {
    static const char padding[MW_WHOLE_MAX + 1];
    enclose(out, "{lane: i, number: i, padding: b}", 0, number, padding, size);
}

static void send_on_link(rpc *link, uint64_t sequence, Pb__Request__KindCase kind, void *message,
                         uint64_t argument_size) {
    Pb__Request request = PB__REQUEST__INIT;
    request.sequence = sequence;
    request.kind_case = kind;
    request.call = message;
    request.argument_size = argument_size;
    mw_buffer batch = {0};
    mw_batch_append(&batch, &request.base, (mw_bytes){0});
    rpc_send_bytes(link, &batch);
}

static void plain_call_sends_equal_replies_once(void **state) {
    letter out;
    address(&out, "", "count");
    rpc *call = rpc_open(*state, "alice", MESH("Call"));
    rpc_send(call, &out.call.base);
    const Pb__CallResponse *response = rpc_receive(call, &pb__call_response__descriptor);
    REQUIRE(response && response->n_replies == 1 && response->replies[0]->n_ranks == 2);
    assert_null(rpc_receive(call, &pb__call_response__descriptor));
    SUCCEEDS(rpc_close(call, NULL, &err));
}

static void a_plain_cast_with_a_wrong_argument_is_refused_and_the_actor_lives(void **state) {
    letter out;
    address(&out, "", "step");
    enclose(&out, "{lane: i, number: f}", 0, 0.5);
    FAILS(MW_INVALID_ARGUMENT, "\"number\": expected an integer",
          rpc_run(*state, MESH("Cast"), &out.cast.base, &err));
    mw_buffer_clear(&out.argument);
}

static void an_abandoned_plain_call_is_cancelled(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_spawn_options options = {.size = sizeof options, .name = "sleeper"};
    mw_mesh *sleeper;
    letter out;
    SUCCEEDS(mw_await_mesh(mw_spawn(client, "", "probe", &options), &sleeper, &err));
    address(&out, "", "sleep");
    out.target.name = "sleeper";
    enclose(&out, "i", 1000);
    rpc *call = rpc_open(*state, "alice", MESH("Call"));
    rpc_send(call, &out.call.base);
    mw_call_options brief = {.size = sizeof brief, .timeout = 0.2};
    while (mw_await(mw_call_with(sleeper, "get", &brief, ""), NULL) == MW_OK)
        continue;
    rpc_abandon(call);
    assert_int_equal(await_int(mw_call(sleeper, "get", "")), 0);
    mw_buffer_clear(&out.argument);
    dismiss(sleeper);
}

static void an_eager_call_does_not_wait_for_a_slow_member(void **state) {
    letter out;
    int gate = hold_actor(*state, second);
    address(&out, "", "count");
    out.call.eager = true;
    rpc *call = rpc_open(*state, "alice", MESH("Call"));
    rpc_send(call, &out.call.base);
    const Pb__CallResponse *response = rpc_receive(call, &pb__call_response__descriptor);
    REQUIRE(response && response->n_replies == 1 && response->replies[0]->ranks[0] == 0);
    /* The other reply comes when nobody wants it any more. */
    rpc_abandon(call);
    close(gate);
}

static void plain_call_carries_large_values_whole(void **state) {
    letter out;
    address(&out, "host=1", "produce");
    enclose(&out, "i", 3 << 20);
    rpc *call = rpc_open(*state, "alice", MESH("Call"));
    rpc_send(call, &out.call.base);
    const Pb__CallResponse *response = rpc_receive(call, &pb__call_response__descriptor);
    REQUIRE(response && response->n_replies == 1);
    assert_int_equal(response->replies[0]->value.len, mw_field_size(3 << 20));
    SUCCEEDS(rpc_close(call, NULL, &err));
    out.call.endpoint = "step";
    enclose_step(&out, 0, 5 << 20);
    SUCCEEDS(rpc_run(*state, MESH("Call"), &out.call.base, &err));
    assert_int_equal(await_int(mw_call(second, "bytes", "")), 5 << 20);
    enclose_step(&out, 1, MW_WHOLE_MAX);
    FAILS(MW_TOO_LARGE, "in chunks", rpc_run(*state, MESH("Call"), &out.call.base, &err));
    mw_buffer_clear(&out.argument);
}

static void plain_casts_are_refused_when_the_mailbox_is_full_and_none_is_lost(void **state) {
    letter out;
    int gate = hold_actor(*state, second);
    address(&out, "host=1", "step");
    for (int number = 0; number < 8; number++) {
        enclose_step(&out, number, MW_MIB);
        SUCCEEDS(rpc_run(*state, MESH("Cast"), &out.cast.base, &err));
    }
    enclose_step(&out, 8, 0);
    FAILS(MW_MAILBOX_FULL, "at host=1", rpc_run(*state, MESH("Cast"), &out.cast.base, &err));
    close(gate);
    assert_int_equal(await_int(mw_call(second, "count", "")), 8);
    SUCCEEDS(rpc_run(*state, MESH("Cast"), &out.cast.base, &err));
    assert_int_equal(await_int(mw_call(second, "count", "")), 9);
    mw_buffer_clear(&out.argument);
}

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
    mw_buffer batch = {0};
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
        mw_buffer junk = {0};
        mw_buffer_append(&junk, "\x0a\xff\xff\x03junk", 8);
        rpc_send_bytes(call, &junk);
        FAILS(i == 3 ? MW_PROTOCOL_ERROR : MW_INVALID_ARGUMENT, "malformed",
              rpc_close(call, NULL, &err));
    }
}

static void a_link_drops_repeats_and_acknowledges(void **state) {
    static const int sequences[] = {1, 2, 1, 2, 3, 3, 4};
    letter out;
    uint64_t acknowledged = 0;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "", "step");
    for (size_t i = 0; i < sizeof sequences / sizeof *sequences; i++) {
        enclose_step(&out, sequences[i] - 1, 0);
        send_on_link(link, (uint64_t)sequences[i], PB__REQUEST__KIND_CAST, &out.cast, 0);
    }
    rpc_end_input(link);
    for (const Pb__LinkResponse *batch;
         (batch = rpc_receive(link, &pb__link_response__descriptor));)
        acknowledged = batch->responses[batch->n_responses - 1]->acknowledged;
    SUCCEEDS(rpc_close(link, NULL, &err));
    assert_int_equal(acknowledged, 4);
    assert_int_equal(await_int(mw_call(second, "count", "")), 4);

    link = rpc_open(*state, "alice", MESH("Link"));
    send_on_link(link, 2, PB__REQUEST__KIND_CAST, &out.cast, 0);
    FAILS(MW_PROTOCOL_ERROR, "2 came where 1 was due", rpc_close(link, NULL, &err));
    mw_buffer_clear(&out.argument);
}

static void a_link_that_ignores_its_credit_is_ended_with_no_gap_left(void **state) {
    letter out;
    int gate = hold_actor(*state, second);
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "step");
    for (int number = 0; number < 12; number++) {
        enclose_step(&out, number, MW_MIB);
        send_on_link(link, (uint64_t)number + 1, PB__REQUEST__KIND_CAST, &out.cast, 0);
    }
    FAILS(MW_MAILBOX_FULL, "no credit left", rpc_close(link, NULL, &err));
    close(gate);
    assert_int_equal(await_int(mw_call(second, "count", "")), 8);
    mw_buffer_clear(&out.argument);
}

static void an_unfinished_message_holds_the_mailbox_until_its_link_ends(void **state) {
    letter out;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "quit");
    send_on_link(link, 1, PB__REQUEST__KIND_CAST, &out.cast, MW_MIB);
    for (uint64_t acknowledged = 0; !acknowledged;) {
        const Pb__LinkResponse *batch = rpc_receive(link, &pb__link_response__descriptor);
        REQUIRE(batch);
        acknowledged = batch->responses[batch->n_responses - 1]->acknowledged;
    }
    mw_future *behind = mw_call(second, "count", "");
    FAILS(MW_TIMEOUT, "", mw_future_wait(behind, 0.05, &err));
    rpc_abandon(link);
    assert_int_equal(await_int(behind), 0);
}

static void a_reader_that_leaves_frees_an_actor_in_a_large_reply(void **state) {
    letter out;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "produce");
    enclose(&out, "i", 200 << 20);
    send_on_link(link, 1, PB__REQUEST__KIND_CALL, &out.call, 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(rpc_receive(link, &pb__link_response__descriptor));
    /* The reply is paced by its reader, and is not piled up in the daemons. */
    mw_future *behind = mw_call(second, "count", "");
    FAILS(MW_TIMEOUT, "", mw_future_wait(behind, 1, &err));
    rpc_abandon(link);
    assert_int_equal(await_int(behind), 0);
    mw_buffer_clear(&out.argument);
}

static void small_replies_are_paced_by_their_reader_too(void **state) {
    letter out;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "produce");
    enclose(&out, "i", 60000);
    for (uint64_t sequence = 1; sequence <= 3000; sequence++)
        send_on_link(link, sequence, PB__REQUEST__KIND_CALL, &out.call, 0);
    for (int i = 0; i < 2; i++)
        REQUIRE(rpc_receive(link, &pb__link_response__descriptor));
    mw_future *behind = mw_call(second, "count", "");
    FAILS(MW_TIMEOUT, "", mw_future_wait(behind, 1, &err));
    SUCCEEDS(rpc_close(link, NULL, &err));
    assert_int_equal(await_int(behind), 0);
    mw_buffer_clear(&out.argument);
}

static void short_links_cannot_fill_a_mailbox_without_bound(void **state) {
    letter out;
    int gate = hold_actor(*state, second);
    int accepted = 0;
    address(&out, "host=1", "step");
    for (mw_status status = MW_OK; status == MW_OK && accepted < 20; accepted += !status) {
        rpc *link = rpc_open(*state, "alice", MESH("Link"));
        enclose_step(&out, accepted, 15 * MW_MIB);
        send_on_link(link, 1, PB__REQUEST__KIND_CAST, &out.cast, 0);
        status = rpc_close(link, NULL, NULL);
        REQUIRE(status == MW_OK || status == MW_MAILBOX_FULL);
    }
    close(gate);
    assert_int_equal(accepted, 9);
    assert_int_equal(await_int(mw_call(second, "count", "")), 9);
    mw_buffer_clear(&out.argument);
}

static void a_refusal_gives_credit_back_and_missing_chunks_end_the_link(void **state) {
    letter out;
    uint64_t credit = 0;
    rpc *link = rpc_open(*state, "alice", MESH("Link"));
    address(&out, "host=1", "count");
    out.target.incarnation = 9;
    send_on_link(link, 1, PB__REQUEST__KIND_CALL, &out.call, 0);
    for (bool refused = false; !refused;) {
        const Pb__LinkResponse *batch = rpc_receive(link, &pb__link_response__descriptor);
        REQUIRE(batch);
        for (size_t i = 0; i < batch->n_responses; i++) {
            const Pb__Response *response = batch->responses[i];
            credit +=
                response->kind_case == PB__RESPONSE__KIND_CREDIT ? response->credit->bytes : 0;
            refused |= response->last;
        }
    }
    assert_int_equal(credit, MW_MESSAGE_COST);
    out.target.incarnation = 0;
    send_on_link(link, 2, PB__REQUEST__KIND_CALL, &out.call, MW_MIB);
    FAILS(MW_PROTOCOL_ERROR, "last chunk", rpc_close(link, NULL, &err));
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

#define WITH_SUBJECT(test) cmocka_unit_test_setup_teardown(test, spawn_subject, stop_subject)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SUBJECT(plain_call_sends_equal_replies_once),
        WITH_SUBJECT(a_plain_cast_with_a_wrong_argument_is_refused_and_the_actor_lives),
        cmocka_unit_test(an_abandoned_plain_call_is_cancelled),
        WITH_SUBJECT(an_eager_call_does_not_wait_for_a_slow_member),
        WITH_SUBJECT(plain_call_carries_large_values_whole),
        WITH_SUBJECT(plain_casts_are_refused_when_the_mailbox_is_full_and_none_is_lost),
        WITH_SUBJECT(bad_targets_are_named),
        WITH_SUBJECT(an_id_is_no_key_to_another_tenants_mesh),
        WITH_SUBJECT(a_value_nested_100000_deep_is_refused_however_it_comes),
        WITH_SUBJECT(bytes_that_are_no_message_are_refused),
        WITH_SUBJECT(a_link_drops_repeats_and_acknowledges),
        WITH_SUBJECT(a_link_that_ignores_its_credit_is_ended_with_no_gap_left),
        WITH_SUBJECT(an_unfinished_message_holds_the_mailbox_until_its_link_ends),
        WITH_SUBJECT(a_reader_that_leaves_frees_an_actor_in_a_large_reply),
        WITH_SUBJECT(small_replies_are_paced_by_their_reader_too),
        WITH_SUBJECT(short_links_cannot_fill_a_mailbox_without_bound),
        WITH_SUBJECT(a_refusal_gives_credit_back_and_missing_chunks_end_the_link),
        WITH_SUBJECT(an_upload_must_be_what_it_claims),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
