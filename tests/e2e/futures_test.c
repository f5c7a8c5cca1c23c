/* Futures and accumulators, against a real cluster. */
#include "tests/e2e/gate.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/socket.h>

static bool readable(int fd, int timeout_ms) {
    return poll(&(struct pollfd){fd, POLLIN, 0}, 1, timeout_ms) == 1;
}

static void a_timeout_cancels_nothing(void **state) {
    cluster *self = *state;
    mw_mesh *tester = spawn_class(self->client, "", "tester");
    int gate = hold_actor(self, tester);
    mw_future *call = mw_call(tester, "step", "{lane: i, number: i}", 0, 0);
    FAILS(MW_TIMEOUT, "0.02 seconds", mw_future_wait(call, 0.02, &err));
    FAILS(MW_TIMEOUT, "", mw_future_wait(call, 0, &err));
    assert_false(mw_future_done(call));
    assert_null(mw_future_get_value(call));
    close(gate);
    while (!mw_future_done(call))
        continue;
    assert_int_equal(await_int(call), 0);
    assert_int_equal(await_int(mw_call(tester, "count", "")), 1);
    dismiss(tester);
}

static void a_descriptor_becomes_readable_with_nobody_waiting(void **state) {
    cluster *self = *state;
    mw_mesh *tester = spawn_class(self->client, "", "tester");
    int gate = hold_actor(self, tester);
    mw_future *calls[] = {mw_call(tester, "count", ""), mw_call(tester, "nope", "")};
    int fds[2];
    for (int i = 0; i < 2; i++)
        SUCCEEDS(mw_future_get_fd(calls[i], &fds[i], &err));
    assert_false(readable(fds[0], 0));
    assert_true(readable(fds[1], 0));
    close(gate);
    assert_true(readable(fds[0], 60000));
    assert_non_null(mw_future_get_value(calls[0]));
    mw_future_destroy(calls[0]);
    mw_future_destroy(calls[1]);
    dismiss(tester);
}

/* Adds the result to the probe again, waiting from inside the continuation. */
static mw_status add_again(mw_future *done, void *probe, mw_value **result, mw_error *err) {
    MW_TRY(mw_future_wait(done, 0, err));
    return mw_await_value(mw_call(probe, "add", "v", mw_future_get_value(done)), result, err);
}

static mw_future *then_add_again(mw_future *future, mw_mesh *probe) {
    mw_future *next = mw_future_then(future, add_again, probe);
    mw_future_destroy(future);
    return next;
}

static void continuations_chain_and_may_wait(void **state) {
    mw_mesh *probe = spawn_probes(((cluster *)*state)->client, "");
    mw_future *chain = mw_call(probe, "add", "i", 1);
    for (int i = 0; i < 10; i++)
        chain = then_add_again(chain, probe);
    SUCCEEDS(mw_future_wait(chain, MW_FOREVER, &err));
    assert_int_equal(await_int(then_add_again(chain, probe)), 2048);
    FAILS(MW_HANDLER_ERROR, "passed along",
          mw_await(then_add_again(mw_call(probe, "fail", "s", "passed along"), probe), &err));
    dismiss(probe);
}

static mw_status block_on(mw_future *done, void *ends, mw_value **result, mw_error *err) {
    (void)done;
    (void)result;
    int own = ((int *)ends)[0];
    char byte = 0;
    bool released = write(own, &byte, 1) == 1 && read(own, &byte, 1) == 1;
    return released ? MW_OK : MW_FAIL(err, MW_IO_ERROR, "the test went away");
}

static void a_slow_continuation_holds_up_no_message(void **state) {
    mw_mesh *probe = spawn_probes(((cluster *)*state)->client, "");
    int ends[2];
    int fd;
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends), 0);
    mw_future *first = mw_call(probe, "get", "");
    mw_future *blocked = mw_future_then(first, block_on, ends);
    assert_true(readable(ends[1], 60000));
    for (int i = 0; i < 3; i++)
        SUCCEEDS(mw_cast(probe, "add", &err, "i", 1));
    mw_future *total = mw_call(probe, "get", "");
    SUCCEEDS(mw_future_get_fd(total, &fd, &err));
    assert_true(readable(fd, 60000));
    assert_int_equal(await_int(total), 3);
    assert_int_equal(write(ends[1], "", 1), 1);
    SUCCEEDS(mw_await(blocked, &err));
    close(ends[0]);
    close(ends[1]);
    mw_future_destroy(first);
    dismiss(probe);
}

static void any_ends_with_the_first_and_all_with_the_last(void **state) {
    cluster *self = *state;
    mw_mesh *tester = spawn_class(self->client, "", "tester");
    mw_mesh *probe = spawn_probes(self->client, "");
    int gate = hold_actor(self, tester);
    mw_future *calls[] = {mw_call(tester, "fail_at", "i", 0),
                          mw_call(probe, "fail", "s", "second")};
    mw_future *all = mw_future_all(calls, 2);
    assert_int_equal(await_int(mw_future_any(calls, 2)), 1);
    assert_false(mw_future_done(all));
    close(gate);
    FAILS(MW_HANDLER_ERROR, "rank 0 says no", mw_await(all, &err));
    assert_int_equal(await_int(mw_future_any(calls, 2)), 0);
    FAILS(MW_INVALID_ARGUMENT, "no futures", mw_await(mw_future_all(calls, 0), &err));
    mw_future_destroy(calls[0]);
    mw_future_destroy(calls[1]);

    mw_future *many[500];
    for (int i = 0; i < 500; i++)
        many[i] = mw_call(probe, "add", "i", 1);
    SUCCEEDS(mw_await(mw_future_all(many, 500), &err));
    for (int i = 0; i < 500; i++)
        assert_int_equal(await_int(many[i]), i + 1);
    dismiss(tester);
    dismiss(probe);
}

static mw_status append_rank(const mw_value *total, const mw_value *reply, void *context,
                             mw_value **result, mw_error *err) {
    const char *so_far;
    int rank;
    char text[64];
    MW_TRY(mw_value_read(total, err, "s", &so_far));
    MW_TRY(mw_value_read(reply, err, "{rank: i}", &rank));
    snprintf(text, sizeof text, "%s%s%d", so_far, (const char *)context, rank);
    return mw_value_create(result, err, "s", text);
}

static void an_accumulator_folds_in_rank_order_from_its_identity(void **state) {
    mw_mesh *probes = spawn_probes(((cluster *)*state)->client, "host=2,gpu=3");
    mw_value *identity;
    mw_accumulator *ranks;
    SUCCEEDS(mw_value_create(&identity, &err, "s", "ranks"));
    FAILS(MW_NOT_FOUND, "unknown endpoint",
          mw_accumulator_create(probes, "nope", identity, append_rank, " ", &ranks, &err));
    SUCCEEDS(mw_accumulator_create(probes, "whoami", identity, append_rank, " ", &ranks, &err));
    mw_future *folds[] = {mw_accumulate(ranks, ""), mw_accumulate(ranks, "")};
    mw_accumulator_destroy(ranks);
    for (int i = 0; i < 2; i++) {
        mw_value *total;
        const char *text;
        SUCCEEDS(mw_await_value(folds[i], &total, &err));
        SUCCEEDS(mw_value_read(total, &err, "s", &text));
        assert_string_equal(text, "ranks 0 1 2 3 4 5");
        mw_value_destroy(total);
    }
    SUCCEEDS(mw_accumulator_create(probes, "echo", identity, append_rank, " ", &ranks, &err));
    FAILS(MW_INVALID_ARGUMENT, "expected a map", mw_await(mw_accumulate(ranks, "i", 1), &err));
    mw_accumulator_destroy(ranks);
    mw_value_destroy(identity);
    dismiss(probes);
}

static mw_status note_status(mw_future *done, void *status, mw_value **result, mw_error *err) {
    (void)result;
    *(mw_status *)status = mw_future_wait(done, 0, err);
    return MW_OK;
}

static void *wait_for(void *future) {
    return mw_future_wait(future, MW_FOREVER, NULL) == MW_CANCELLED ? future : NULL;
}

static void closing_a_client_ends_its_futures_and_leaves_its_handles_safe(void **state) {
    cluster *self = *state;
    mw_client *client = cluster_connect(self, "alice");
    mw_mesh *tester = spawn_class(client, "", "tester");
    int gate = hold_actor(self, tester);
    mw_future *call = mw_call(tester, "count", "");
    mw_status before = MW_OK;
    mw_status after = MW_OK;
    pthread_t waiter;
    void *waited;
    mw_future_destroy(mw_future_then(call, note_status, &before));
    assert_int_equal(pthread_create(&waiter, NULL, wait_for, call), 0);
    mw_client_destroy(client);
    pthread_join(waiter, &waited);
    assert_ptr_equal(waited, call);
    assert_int_equal(before, MW_CANCELLED);
    SUCCEEDS(mw_await(mw_future_then(call, note_status, &after), &err));
    assert_int_equal(after, MW_CANCELLED);
    FAILS(MW_CANCELLED, "closed", mw_cast(tester, "count", &err, ""));
    FAILS(MW_CANCELLED, "closed", mw_await(mw_stop(tester, 0), &err));
    close(gate);
    mw_mesh_destroy(tester);
    mw_future_destroy(call);
}

typedef struct worker {
    mw_mesh *probe;
    atomic_int *failures;
} worker;

static mw_status pass_value(mw_future *done, void *unused, mw_value **result, mw_error *err) {
    (void)unused;
    *result = mw_value_copy(mw_future_get_value(done));
    return mw_future_wait(done, 0, err);
}

/* Each way of waiting, by turns, so that the role of driver keeps changing hands. */
static void *wait_every_way(void *argument) {
    const worker *own = argument;
    for (int i = 0; i < 1000; i++) {
        mw_future *call = mw_call(own->probe, "echo", "i", i);
        mw_future *awaited = i % 4 == 0 ? mw_future_then(call, pass_value, NULL) : call;
        int fd;
        int echoed = -1;
        if (i % 4 == 1 && (mw_future_get_fd(call, &fd, NULL) != MW_OK || !readable(fd, 60000)))
            ++*own->failures;
        while (i % 4 == 2 && mw_future_wait(call, 1e-5, NULL) == MW_TIMEOUT)
            continue;
        if (mw_future_wait(awaited, 60, NULL) != MW_OK ||
            mw_value_read(mw_future_get_value(awaited), NULL, "i", &echoed) != MW_OK || echoed != i)
            ++*own->failures;
        if (awaited != call)
            mw_future_destroy(awaited);
        mw_future_destroy(call);
    }
    return NULL;
}

static void many_threads_wait_in_every_way_at_once(void **state) {
    atomic_int failures = 0;
    worker shared = {spawn_probes(((cluster *)*state)->client, ""), &failures};
    pthread_t threads[8];
    for (int i = 0; i < 8; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, wait_every_way, &shared), 0);
    for (int i = 0; i < 8; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures, 0);
    dismiss(shared.probe);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timeout_cancels_nothing),
        cmocka_unit_test(a_descriptor_becomes_readable_with_nobody_waiting),
        cmocka_unit_test(continuations_chain_and_may_wait),
        cmocka_unit_test(a_slow_continuation_holds_up_no_message),
        cmocka_unit_test(any_ends_with_the_first_and_all_with_the_last),
        cmocka_unit_test(an_accumulator_folds_in_rank_order_from_its_identity),
        cmocka_unit_test(closing_a_client_ends_its_futures_and_leaves_its_handles_safe),
        cmocka_unit_test(many_threads_wait_in_every_way_at_once),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
