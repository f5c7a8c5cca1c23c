/* Users' code on engines of two hosts: uploaded functions, actors that are lent tensors, and feeds.
 */
#include "tests/e2e/tensor_job.h"

#include <signal.h>

#define EXTENSIONS MW_BUILD_DIR "/tests/extensions.so"
#define REWRITTEN MW_BUILD_DIR "/tests/rewritten.so"

#define scale(s, x, factor)                                                                        \
    mw_invoke(s, "scale", MW_TENSORS(1, x), MW_RETURNS(mw_like(x)), MW_ARGUMENT("f", factor))

static const mw_spawn_options with_module = {sizeof with_module, .module = EXTENSIONS};

static mw_tensor *own_rank(mw_scope *s) {
    return mw_add(s, mw_zeros(s, MW_FLOAT32, 1), mw_rank(s, NULL));
}

static mw_tensor *spoil_last(mw_scope *s) {
    return mw_index_select(s, mw_ones(s, MW_FLOAT32, 1), 0,
                           deal_to_four(s, (int64_t[]){0, 0, 0, 5}));
}

static mw_mesh *spawn_keepers(const mw_mesh *procs) {
    mw_mesh *keepers = NULL;
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(procs, "keeper", &with_module), &keepers, &err));
    return keepers;
}

static int64_t sum_of(const mw_mesh *actors, const char *endpoint) {
    mw_call_options sum = {.size = sizeof sum, .reducer = MW_REDUCE_SUM};
    return await_int(mw_call_with(actors, endpoint, &sum, NULL));
}

static void modules_bring_functions_and_later_ones_replace_them(void **state) {
    job j = start(state, "host=2,gpu=2");
    mw_scope *s = j.scope;
    mw_tensor *x = own_rank(s);
    mw_tensor *early = scale(s, x, 2.0);
    SUCCEEDS(mw_engines_load(j.engines, EXTENSIONS, &err));
    mw_tensor *first = scale(s, x, 2.0);
    SUCCEEDS(mw_engines_load(j.engines, REWRITTEN, &err));
    SPOILT(MW_NOT_FOUND, "no module with that function", early, NULL);
    HOLDS(first, "host=1,gpu=1", 6);
    HOLDS(scale(s, x, 2.0), "host=1", -4);
    SUCCEEDS(mw_engines_load(j.engines, EXTENSIONS, &err));
    HOLDS(scale(s, x, 2.0), "host=1", 4);
    FAILS(MW_BAD_MODULE, "no MW_FUNCTIONS", mw_engines_load(j.engines, MW_TEST_ACTORS, &err));
    finish(j);
}

static void functions_communicate_across_hosts_and_none_hangs(void **state) {
    job j = start(state, "host=2,gpu=2");
    mw_scope *near = create_scope_on(j, "host=0", 0);
    mw_scope *side = create_scope_on(j, "", 1);
    mw_tensor *x = mw_add(side, mw_zeros(side, MW_FLOAT32, 300000), own_rank(side));
    mw_tensor *bad = spoil_last(side);
#define SUM(input, ...)                                                                            \
    mw_amax(side, mw_invoke(side, "sum_often", MW_TENSORS(1, input), MW_RETURNS(mw_like(input)),   \
                            .communicates = true, MW_ARGUMENT(__VA_ARGS__)))
    SUCCEEDS(mw_engines_load(mw_scope_get_engines(near), EXTENSIONS, &err));
    SPOILT(MW_NOT_FOUND, "at host=1,gpu=0: no module", SUM(x, "{rounds: i}", 2), NULL);
    SUCCEEDS(mw_engines_load(j.engines, EXTENSIONS, &err));
    SPOILT(MW_IO_ERROR, "extending_test.c:",
           SUM(x, "{rounds: i, quitter: i, at: i, code: i}", 3, 2, 1, MW_IO_ERROR), NULL);
    SPOILT(MW_INVALID_ARGUMENT, "the index 5", SUM(bad, "{rounds: i}", 2), NULL);
    HOLDS(SUM(x, "{rounds: i}", 2), "host=1", 24);
    mw_scope_destroy(near);
    mw_scope_destroy(side);
    finish(j);
}

static void actors_are_lent_shards_in_both_orders(void **state) {
    job j = start(state, "host=2,gpu=2");
    mw_mesh *keepers = spawn_keepers(j.actors);
    mw_mesh *last = slice_of(keepers, "host=1,gpu=1");
    SUCCEEDS(mw_engines_load(j.engines, REWRITTEN, &err));
    for (uint32_t stream = 0; stream < 2; stream++) {
        mw_scope *s = create_scope_on(j, "", stream);
        mw_tensor *x = own_rank(s);
        mw_future *replies;
        int64_t before = sum_of(keepers, "total");
        for (int i = 0; i < 100; i++) {
            mw_invoke_actors(s, keepers, "absorb", MW_TENSORS(1, x));
            mw_add_(s, x, 1);
        }
        assert_int_equal(sum_of(keepers, "total") - before, 600 + 4 * 4950);

        mw_value *address = NULL;
        const mw_value *seen = NULL;
        int64_t addresses[2];
        mw_invoke_actors(s, keepers, "absorb", MW_TENSORS(1, x), .replies = &replies);
        SUCCEEDS(mw_invoke_on_shard(s, "host=1", &address, &err, "address", MW_TENSORS(1, x)));
        SUCCEEDS(mw_future_wait(replies, MW_FOREVER, &err));
        SUCCEEDS(mw_value_mesh_get(mw_future_get_values(replies), 2, &seen, &err));
        SUCCEEDS(mw_value_read(address, &err, "I", &addresses[0]));
        SUCCEEDS(mw_value_read(seen, &err, "I", &addresses[1]));
        assert_int_equal(addresses[0], addresses[1]);
        mw_value_destroy(address);
        mw_future_destroy(replies);

        mw_tensor *old =
            mw_invoke_actors(s, keepers, "swap", MW_TENSORS(1, x), .mutated = 1,
                             MW_RETURNS(mw_like(x)), MW_ARGUMENT("i", -1), .over = "host");
        HOLDS(mw_sub(s, x, old), "gpu=1", 103);
        mw_scope_destroy(s);
    }
    mw_scope *corner = create_scope_on(j, "host=1,gpu=1", 0);
    mw_array pair = {MW_INT64, 1, {2}, (int64_t[]){7, 8}};
    mw_future *replies;
    mw_value *reply = NULL;
    HOLDS(mw_invoke_actors(corner, last, "echo", MW_RETURNS(pair), MW_ARGUMENT("T", &pair),
                           .replies = &replies),
          NULL, 7, 8);
    SUCCEEDS(mw_await_value(replies, &reply, &err));
    assert_int_equal(mw_value_kind(reply), MW_NULL);
    mw_value_destroy(reply);
    SUCCEEDS(mw_engines_sync(j.engines, &err));
    mw_scope_destroy(corner);
    mw_mesh_destroy(last);
    mw_mesh_destroy(keepers);
    finish(j);
}

static void errors_reach_both_the_tensors_and_the_caller(void **state) {
    job j = start(state, "host=2,gpu=2");
    mw_scope *s = j.scope;
    mw_scope *left = create_scope_on(j, "gpu=0", 0);
    mw_mesh *keepers = spawn_keepers(j.actors);
    mw_mesh *right = slice_of(keepers, "gpu=1");
    mw_tensor *x = own_rank(s);
    mw_future *replies;
    mw_invoke_actors(s, keepers, "quit", MW_TENSORS(1, x), .replies = &replies);
    FAILS(MW_HANDLER_ERROR, "it quits", mw_await(replies, &err));
    SUCCEEDS(mw_engines_sync(j.engines, &err));
    mw_invoke_actors(s, keepers, "quit");
    FAILS(MW_HANDLER_ERROR, "quit at host=0,gpu=0: it quits", mw_engines_sync(j.engines, &err));

    mw_invoke_actors(s, keepers, "absorb", MW_TENSORS(1, spoil_last(s)), .replies = &replies);
    FAILS(MW_INVALID_ARGUMENT, "index_select at host=1,gpu=1", mw_await(replies, &err));
    assert_int_equal(sum_of(keepers, "total"), 3);

    mw_tensor *old =
        mw_invoke_actors(s, keepers, "swap", MW_TENSORS(1, x), .mutated = 1, MW_RETURNS(mw_like(x)),
                         MW_ARGUMENT("i", 3), .over = "host", .replies = &replies);
    FAILS(MW_HANDLER_ERROR, "it refuses", mw_await(replies, &err));
    SPOILT(MW_HANDLER_ERROR, "swap at host=1,gpu=1: it refuses", old, "gpu=1");
    SPOILT(MW_HANDLER_ERROR, "extending_test.c:", x, "gpu=1");
    HOLDS(x, "gpu=0", 2);

    SPOILT(MW_INVALID_ARGUMENT, "result 0 is given as an integer",
           mw_invoke_actors(s, keepers, "total", MW_RETURNS(mw_like(x))), NULL);
    REFUSED(MW_NOT_FOUND, "absent", mw_invoke_actors(s, keepers, "absent", .replies = &replies));
    FAILS(MW_NOT_FOUND, "absent", mw_await(replies, &err));
    REFUSED(MW_INVALID_ARGUMENT, "swap", mw_invoke_actors(s, keepers, "swap"));
    REFUSED(MW_WRONG_MESH, "not on the procs", mw_invoke_actors(left, right, "total"));
    REFUSED(MW_WRONG_MESH, "not on the procs", mw_invoke_actors(left, keepers, "total"));
    mw_scope_destroy(left);
    mw_mesh_destroy(right);
    mw_mesh_destroy(keepers);
    finish(j);
}

#define ECHO_ONE(s, actors, ...)                                                                   \
    mw_invoke_actors(s, actors, "echo", MW_RETURNS(MW_SCALAR(MW_INT64)),                           \
                     MW_ARGUMENT("T", &(mw_array){MW_INT64, .data = &(int64_t){1}}), __VA_ARGS__)

static void an_engine_does_not_wait_for_a_call_that_will_not_be_handled(void **state) {
    job j = start(state, "host=2");
    mw_mesh *keepers = spawn_keepers(j.actors);
    mw_future *replies;
    mw_future *blocking = mw_call(keepers, "linger", NULL);
    mw_tensor *cancelled = ECHO_ONE(j.scope, keepers, .replies = &replies);
    assert_true(mw_future_cancel(replies));
    mw_future_destroy(replies);
    SPOILT(MW_CANCELLED, "the call was cancelled", cancelled, "host=1");

    SUCCEEDS(mw_cast(keepers, "quit", &err, NULL));
    mw_tensor *orphaned = ECHO_ONE(j.scope, keepers, .mutated = 0);
    mw_future_cancel(blocking);
    mw_future_destroy(blocking);
    SPOILT(MW_STOPPED, "actor", orphaned, "host=1");
    HOLDS(mw_all_reduce(j.scope, own_rank(j.scope), MW_SUM, NULL), NULL, 1);
    mw_mesh_destroy(keepers);
    finish(j);
}

static void a_busy_actor_is_waited_for_only_so_long(void **state) {
    mw_value *init = NULL;
    SUCCEEDS(mw_value_create(&init, &err, "{collective_timeout: f}", 0.2));
    job j = start_with(state, "", &(mw_spawn_options){sizeof(mw_spawn_options), .init = init});
    mw_mesh *keepers = spawn_keepers(j.actors);
    mw_future *replies;
    mw_future *blocking = mw_call(keepers, "linger", NULL);
    SPOILT(MW_TIMEOUT, "has not come", ECHO_ONE(j.scope, keepers, .replies = &replies), NULL);
    mw_future_cancel(blocking);
    mw_future_destroy(blocking);
    FAILS(MW_TIMEOUT, "has not come", mw_await(replies, &err));
    mw_value_destroy(init);
    mw_mesh_destroy(keepers);
    finish(j);
}

static void an_actor_does_not_wait_for_tensors_that_will_not_come(void **state) {
    job j = start(state, "host=2");
    mw_mesh *keepers = spawn_keepers(j.actors);
    mw_mesh *first = slice_of(keepers, "host=0");
    mw_mesh *probes = NULL;
    mw_engines *usurper = NULL;
    mw_future *replies;
    SUCCEEDS(mw_engines_create(j.actors, &usurper, &err));
    ECHO_ONE(j.scope, keepers, .replies = &replies);
    FAILS(MW_STALE, "another controller", mw_await(replies, &err));

    mw_scope *s = mw_scope_create(usurper);
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(j.actors, "probe", NULL), &probes, &err));
    assert_int_equal(kill(pid_of(probes, 1), SIGKILL), 0);
    FAILS(MW_KILLED, "", mw_await(mw_call(j.actors, "epoch", NULL), &err));
    ECHO_ONE(s, keepers, .replies = &replies);
    assert_int_not_equal(mw_await(replies, NULL), MW_OK);
    assert_int_equal(await_int(mw_call(first, "total", NULL)), 0);
    mw_scope_destroy(s);
    mw_engines_destroy(usurper);
    mw_mesh_destroy(probes);
    mw_mesh_destroy(first);
    mw_mesh_destroy(keepers);
    finish(j);
}

#define BATCH MW_RETURNS(MW_SHAPED(MW_FLOAT32, 100000), MW_SCALAR(MW_INT64))

static void a_feed_stays_ahead_by_as_much_as_was_asked(void **state) {
    job j = start(state, "host=2,gpu=2");
    mw_scope *s = create_scope_on(j, "", 1);
    mw_mesh *loaders = NULL;
    mw_tensor *batch[2];
    SUCCEEDS(mw_await_mesh(mw_spawn(((cluster *)*state)->client, "host=2", "keeper", &with_module),
                           &loaders, &err));
    mw_tensor *feed = mw_open_feed(s, loaders, "batch", 3);
    SUCCEEDS(mw_engines_sync(j.engines, &err));
    while (sum_of(loaders, "batches") < 4 * 3)
        continue;
    for (int i = 0; i < 5; i++) {
        mw_next_batch(s, feed, BATCH, .results = batch);
        HOLDS(mw_amax(s, batch[0]), "host=1", 4 * i + 2);
        HOLDS(batch[1], "gpu=1", 0);
        if (i == 2)
            SPOILT(MW_IO_ERROR, "batch 2: ", batch[0], "host=1,gpu=1");
        else
            HOLDS(batch[1], "host=1,gpu=1", 1);
    }
    assert_in_range(sum_of(loaders, "batches"), 4 * 5, 4 * (5 + 3));

    mw_scope *r = mw_scope_create_recording(s);
    mw_tensor *least = mw_amin(r, mw_next_batch(r, feed, BATCH));
    mw_recording *recording = NULL;
    SUCCEEDS(mw_recording_create(r, &least, 1, &recording, &err));
    mw_scope_destroy(r);
    for (int i = 5; i < 9; i++)
        HOLDS(mw_replay(s, recording, NULL, 0, &least, 1), "gpu=1", 4 * i + 1);
    mw_recording_destroy(recording);

    SPOILT(MW_WRONG_SHAPE, "declared as float32[7], and is float32[100000]",
           mw_next_batch(s, feed, MW_RETURNS(MW_SHAPED(MW_FLOAT32, 7), MW_SCALAR(MW_INT64))), NULL);
    SPOILT(MW_INVALID_ARGUMENT, "from 1 to", mw_open_feed(s, loaders, "batch", 0), NULL);
    SPOILT(MW_NOT_FOUND, "absent", mw_next_batch(s, mw_open_feed(s, loaders, "absent", 1), BATCH),
           NULL);
    dismiss(loaders);
    for (int i = 0; i < 4; i++)
        mw_next_batch(s, feed, BATCH, .results = batch);
    assert_int_not_equal(mw_tensor_item(batch[1], NULL, &(double){0}, NULL), MW_OK);
    mw_scope_destroy(s);
    finish(j);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(modules_bring_functions_and_later_ones_replace_them),
        cmocka_unit_test(functions_communicate_across_hosts_and_none_hangs),
        cmocka_unit_test(actors_are_lent_shards_in_both_orders),
        cmocka_unit_test(errors_reach_both_the_tensors_and_the_caller),
        cmocka_unit_test(an_engine_does_not_wait_for_a_call_that_will_not_be_handled),
        cmocka_unit_test(a_busy_actor_is_waited_for_only_so_long),
        cmocka_unit_test(an_actor_does_not_wait_for_tensors_that_will_not_come),
        cmocka_unit_test(a_feed_stays_ahead_by_as_much_as_was_asked),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down) != 0;
}
