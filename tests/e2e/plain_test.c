/* The plain RPCs on the wire. */
#include "api/limits.h"
#include "api/wire.h"
#include "tests/e2e/gate.h"
#include "tests/e2e/subject.h"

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
    mw_vector_clear(&out.argument);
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
    mw_vector_clear(&out.argument);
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
    mw_vector_clear(&out.argument);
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
    mw_vector_clear(&out.argument);
}

static mw_status fetch_sevens(const cluster *self, uint64_t tensor, int64_t rows, mw_error *err) {
    letter out;
    address(&out, "host=1", "");
    out.target.name = "engines";
    Pb__FetchRequest fetch = PB__FETCH_REQUEST__INIT;
    fetch.target = &out.target;
    fetch.what_case = PB__FETCH_REQUEST__WHAT_TENSOR;
    fetch.tensor = tensor;
    rpc *call = rpc_open(self, "alice", MESH("Fetch"));
    rpc_send(call, &fetch.base);
    int64_t bytes = 0;
    const Pb__FetchResponse *piece = rpc_receive(call, &pb__fetch_response__descriptor);
    REQUIRE(!piece || (piece->dtype == PB__DTYPE__DTYPE_UINT8 && piece->n_sizes == 2 &&
                       piece->sizes[0] == rows));
    for (; piece; piece = rpc_receive(call, &pb__fetch_response__descriptor))
        for (size_t i = 0; i < piece->data.len; i++, bytes++)
            REQUIRE(piece->data.data[i] == 7 && piece->data.len < MW_MIB);
    assert_int_equal(bytes, rows * 1000);
    return rpc_close(call, NULL, err);
}

static void plain_fetch_streams_a_shard_in_pieces(void **state) {
    mw_spawn_options options = {.size = sizeof options, .name = "engines"};
    mw_mesh *actors;
    mw_engines *engines;
    uint64_t number = 0;
    SUCCEEDS(mw_await_mesh(mw_spawn(((cluster *)*state)->client, "host=2", "engine", &options),
                           &actors, &err));
    SUCCEEDS(mw_engines_create(actors, &engines, &err));
    mw_scope *scope = mw_scope_create(engines);
    for (int64_t rows = 0; rows < 30000; rows = rows * 150 + 1) {
        SUCCEEDS(mw_tensor_get_number(mw_full(scope, MW_UINT8, 7, rows, 1000), &number, &err));
        SUCCEEDS(mw_engines_sync(engines, &err));
        SUCCEEDS(fetch_sevens(*state, number, rows, &err));
    }
    FAILS(MW_TENSOR_DROPPED, "at host=1", fetch_sevens(*state, number + 99, 0, &err));
    mw_scope_destroy(scope);
    mw_engines_destroy(engines);
    dismiss(actors);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SUBJECT(plain_call_sends_equal_replies_once),
        WITH_SUBJECT(a_plain_cast_with_a_wrong_argument_is_refused_and_the_actor_lives),
        cmocka_unit_test(an_abandoned_plain_call_is_cancelled),
        WITH_SUBJECT(an_eager_call_does_not_wait_for_a_slow_member),
        WITH_SUBJECT(plain_call_carries_large_values_whole),
        WITH_SUBJECT(plain_casts_are_refused_when_the_mailbox_is_full_and_none_is_lost),
        cmocka_unit_test(plain_fetch_streams_a_shard_in_pieces),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
