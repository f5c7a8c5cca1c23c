/* Plain requests with idempotency keys. */
#include "api/value_codec.h"
#include "tests/e2e/gate.h"
#include "tests/e2e/subject.h"

#include <signal.h>

static int set_up(void **state) {
    *state = cluster_start(2, true);
    return 0;
}

static void restart(cluster *self) {
    cluster_signal(&self->service, SIGKILL);
    cluster_start_service(self, false);
}

static void write_step(letter *out, const char *key, int number) {
    address(out, "host=1", "step");
    enclose_step(out, number, 0);
    out->call.idempotency_key = out->cast.idempotency_key = (char *)key;
}

static int64_t call_for_int(const cluster *self, const letter *out) {
    mw_value *value;
    int64_t number;
    rpc *call = rpc_open(self, "alice", MESH("Call"));
    rpc_send(call, &out->call.base);
    const Pb__CallResponse *response = rpc_receive(call, &pb__call_response__descriptor);
    REQUIRE(response && response->n_replies == 1 && !response->replies[0]->error);
    SUCCEEDS(mw_value_decode(mw_binary_bytes(response->replies[0]->value), (mw_backing){0}, &value,
                             &err));
    SUCCEEDS(mw_value_read(value, &err, "I", &number));
    mw_value_destroy(value);
    SUCCEEDS(rpc_close(call, NULL, &err));
    return number;
}

/* A tester ends if a step comes twice. */
static void a_repeat_gets_the_first_answer_also_after_a_restart(void **state) {
    letter cast, call;
    write_step(&cast, "first", 0);
    write_step(&call, "second", 1);
    for (int round = 0; round < 3; round++) {
        SUCCEEDS(rpc_run(*state, MESH("Cast"), &cast.cast.base, &err));
        assert_int_equal(call_for_int(*state, &call), 1);
        if (round == 1)
            restart(*state);
    }
    assert_int_equal(await_int(mw_call(second, "count", "")), 2);
    FAILS(MW_INVALID_ARGUMENT, "different request",
          rpc_run(*state, MESH("Call"), &cast.call.base, &err));
    mw_vector_clear(&cast.argument);
    mw_vector_clear(&call.argument);
}

/* Returns once the service has the request, which it shows by refusing its key to another. */
static rpc *begin(const cluster *self, const letter *out) {
    letter other;
    address(&other, "", "no_such_endpoint");
    other.call.idempotency_key = out->call.idempotency_key;
    rpc *call = rpc_open(self, "alice", MESH("Call"));
    rpc_send(call, &out->call.base);
    while (rpc_run(self, MESH("Call"), &other.call.base, &(mw_error){0}) == MW_NOT_FOUND)
        continue;
    return call;
}

static void a_call_outlives_its_rpc(void **state) {
    letter out;
    write_step(&out, "cut", 0);
    int gate = hold_actor(*state, second);
    rpc_abandon(begin(*state, &out));
    close(gate);
    assert_int_equal(call_for_int(*state, &out), 0);
    assert_int_equal(await_int(mw_call(second, "count", "")), 1);
    mw_vector_clear(&out.argument);
}

static void a_call_that_a_restart_cut_is_not_run_again(void **state) {
    letter out;
    write_step(&out, "unknown", 0);
    int gate = hold_actor(*state, second);
    rpc *call = begin(*state, &out);
    restart(*state);
    close(gate);
    rpc_abandon(call);
    FAILS(MW_OUTCOME_UNKNOWN, "not been carried out again",
          rpc_run(*state, MESH("Call"), &out.call.base, &err));
    assert_true(await_int(mw_call(second, "count", "")) <= 1);
    mw_vector_clear(&out.argument);
}

static uint64_t spawn_as(const cluster *self, const char *who, const Pb__SpawnRequest *spawn) {
    rpc *call = rpc_open(self, who, MESH("Spawn"));
    rpc_send(call, &spawn->base);
    const Pb__SpawnResponse *response = rpc_receive(call, &pb__spawn_response__descriptor);
    REQUIRE(response);
    uint64_t id = response->mesh->id;
    SUCCEEDS(rpc_close(call, NULL, &err));
    return id;
}

static void a_spawn_is_made_once_for_each_tenant_and_a_refusal_frees_the_key(void **state) {
    char path[PATH_MAX];
    char long_key[130] = "";
    Pb__SpawnRequest spawn = PB__SPAWN_REQUEST__INIT;
    spawn.idempotency_key = "spawn";
    FAILS(MW_INVALID_ARGUMENT, "needs a name", rpc_run(*state, MESH("Spawn"), &spawn.base, &err));
    spawn.name = "once";
    cluster_write_config(*state, "bob", path);
    uint64_t id = spawn_as(*state, "alice", &spawn);
    assert_true(spawn_as(*state, "alice", &spawn) == id);
    assert_true(spawn_as(*state, "bob", &spawn) != id);
    spawn.idempotency_key = memset(long_key, 'k', sizeof long_key - 1);
    FAILS(MW_INVALID_ARGUMENT, "128 bytes", rpc_run(*state, MESH("Spawn"), &spawn.base, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_SUBJECT(a_repeat_gets_the_first_answer_also_after_a_restart),
        WITH_SUBJECT(a_call_outlives_its_rpc),
        WITH_SUBJECT(a_call_that_a_restart_cut_is_not_run_again),
        cmocka_unit_test(a_spawn_is_made_once_for_each_tenant_and_a_refusal_frees_the_key),
    };
    return cmocka_run_group_tests(tests, set_up, cluster_tear_down);
}
