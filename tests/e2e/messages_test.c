/* Calls and casts through the SDK, across two hosts. */
#include "tests/e2e/gate.h"

#include <pthread.h>
#include <stdatomic.h>

static void a_call_gives_each_member_its_ranks(void **state) {
    cluster *self = *state;
    mw_mesh *probes = spawn_probes(self->client, "host=2,gpu=4");
    static const struct {
        const char *on, *shape;
        uint32_t count;
        int ranks[8];
    } cases[] = {{"", "host=2,gpu=4", 8, {0, 1, 2, 3, 4, 5, 6, 7}},
                 {"host=0,gpu=2:4", "gpu=2", 2, {2, 3}},
                 {"gpu=1", "host=2", 2, {1, 5}},
                 {"host=::-1,gpu=3:0:-2", "host=2,gpu=2", 4, {7, 5, 3, 1}},
                 {"gpu=2,host=1", "", 1, {6}}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        mw_mesh *slice = slice_of(probes, cases[i].on);
        mw_value_mesh *replies;
        char text[MW_SHAPE_TEXT_MAX];
        SUCCEEDS(mw_await_values(mw_call(slice, "whoami", ""), &replies, &err));
        assert_string_equal(mw_shape_format(mw_value_mesh_get_shape(replies), text),
                            cases[i].shape);
        for (uint32_t index = 0; index < cases[i].count; index++) {
            const mw_value *reply;
            int rank, message_rank, message_size;
            SUCCEEDS(mw_value_mesh_get(replies, index, &reply, &err));
            SUCCEEDS(mw_value_read(reply, &err, "{rank: i, message_rank: i, message_size: i}",
                                   &rank, &message_rank, &message_size));
            assert_int_equal(rank, cases[i].ranks[index]);
            assert_int_equal(message_rank, index);
            assert_int_equal(message_size, cases[i].count);
        }
        mw_value_mesh_destroy(replies);
        mw_mesh_destroy(slice);
    }
    dismiss(probes);
}

static int own_rank_at(const mw_value_mesh *replies, const char *point) {
    const mw_value *reply;
    int rank;
    SUCCEEDS(mw_value_mesh_get_at(replies, point, &reply, &err));
    SUCCEEDS(mw_value_read(reply, &err, "{rank: i}", &rank));
    return rank;
}

static void a_value_mesh_is_read_by_point(void **state) {
    mw_mesh *probes = spawn_probes(((cluster *)*state)->client, "host=2,gpu=3");
    mw_mesh *slice = slice_of(probes, "gpu=1:3");
    mw_value_mesh *replies;
    const mw_value *reply;
    SUCCEEDS(mw_await_values(mw_call(slice, "whoami", ""), &replies, &err));
    assert_int_equal(own_rank_at(replies, "host=1,gpu=0"), 4);
    FAILS(MW_INVALID_ARGUMENT, "\"gpu\"", mw_value_mesh_get_at(replies, "host=1", &reply, &err));
    FAILS(MW_INVALID_ARGUMENT, "size is 2",
          mw_value_mesh_get_at(replies, "host=1,gpu=2", &reply, &err));
    FAILS(MW_INVALID_ARGUMENT, "out of range", mw_value_mesh_get(replies, 4, &reply, &err));
    mw_value_mesh_destroy(replies);
    mw_mesh_destroy(slice);
    dismiss(probes);
}

static void a_reshaped_mesh_is_called_and_spawned_on_under_its_new_labels(void **state) {
    mw_mesh *probes = spawn_probes(((cluster *)*state)->client, "host=2,gpu=3");
    mw_mesh *flat, *split, *renamed, *guests;
    mw_value_mesh *replies;
    char text[MW_SHAPE_TEXT_MAX];
    SUCCEEDS(mw_mesh_flatten(probes, "all", &flat, &err));
    SUCCEEDS(mw_mesh_split(flat, "all", "dp,tp=2", &split, &err));
    SUCCEEDS(mw_mesh_rename(split, "dp", "stage", &renamed, &err));
    mw_mesh *across = slice_of(renamed, "stage=1:");
    SUCCEEDS(mw_await_values(mw_call(across, "whoami", ""), &replies, &err));
    assert_int_equal(own_rank_at(replies, "stage=0,tp=1"), 3);
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(across, "probe", NULL), &guests, &err));
    assert_string_equal(mw_shape_format(mw_mesh_get_shape(guests), text), "stage=2,tp=2");
    for (uint32_t rank = 0; rank < 4; rank++)
        assert_int_equal(pid_of(guests, rank), pid_of(probes, 2 + rank));
    mw_value_mesh_destroy(replies);
    mw_mesh *views[] = {flat, split, renamed, across, guests};
    for (size_t i = 0; i < 5; i++)
        mw_mesh_destroy(views[i]);
    dismiss(probes);
}

static void views_of_a_value_mesh_outlive_it_and_keep_its_failures(void **state) {
    mw_mesh *testers = spawn_class(((cluster *)*state)->client, "host=2,gpu=3", "tester");
    mw_mesh *uneven = slice_of(testers, "gpu=1:");
    mw_mesh *flat_mesh;
    mw_value_mesh *replies, *flat, *split, *renamed, *row;
    const mw_value *reply;
    FAILS(MW_INVALID_ARGUMENT, "not evenly spaced",
          mw_mesh_flatten(uneven, "all", &flat_mesh, &err));
    FAILS(MW_HANDLER_ERROR, "",
          mw_await_values(mw_call(uneven, "fail_at", "i", 3), &replies, &err));
    SUCCEEDS(mw_value_mesh_flatten(replies, "all", &flat, &err));
    SUCCEEDS(mw_value_mesh_split(flat, "all", "a=2,b", &split, &err));
    SUCCEEDS(mw_value_mesh_rename(split, "b", "c", &renamed, &err));
    SUCCEEDS(mw_value_mesh_slice(renamed, "a=1,c=::-1", &row, &err));
    mw_value_mesh *others[] = {replies, flat, split, renamed};
    for (size_t i = 0; i < 4; i++)
        mw_value_mesh_destroy(others[i]);
    assert_non_null(mw_value_mesh_get_failure(row, 0));
    FAILS(MW_HANDLER_ERROR, "at host=1,gpu=2", mw_value_mesh_get_at(row, "c=0", &reply, &err));
    SUCCEEDS(mw_value_mesh_get(row, 1, &reply, &err));
    FAILS(MW_INVALID_ARGUMENT, "has 2", mw_value_mesh_get(row, 2, &reply, &err));
    mw_value_mesh_destroy(row);
    mw_mesh_destroy(uneven);
    dismiss(testers);
}

static void arguments_of_every_size_come_back_whole(void **state) {
    mw_mesh *probes = spawn_probes(((cluster *)*state)->client, "host=2");
    static const size_t sizes[] = {0,      1,      1021,   1022,   65532,   65533,
                                   131068, 131069, 131072, 262144, 1000003, 20 << 20};
    uint8_t *data = malloc(20 << 20);
    REQUIRE(data);
    for (size_t i = 0; i < 20 << 20; i++)
        data[i] = (uint8_t)(i * 2654435761U >> 13);
    for (size_t i = 0; i < sizeof sizes / sizeof *sizes; i++) {
        mw_value_mesh *replies;
        SUCCEEDS(mw_await_values(mw_call(probes, "echo", "b", data, sizes[i]), &replies, &err));
        for (uint32_t rank = 0; rank < 2; rank++) {
            const mw_value *reply;
            const void *echoed;
            size_t size;
            SUCCEEDS(mw_value_mesh_get(replies, rank, &reply, &err));
            SUCCEEDS(mw_value_read(reply, &err, "b", &echoed, &size));
            assert_int_equal(size, sizes[i]);
            assert_true(memcmp(echoed, data, size) == 0);
        }
        mw_value_mesh_destroy(replies);
    }
    free(data);
    dismiss(probes);
}

typedef struct lane {
    const mw_mesh *all, *halves[2];
    int number;
    atomic_int *failures;
} lane;

enum {
    LANES = 6,
    STEPS = 1500
};

/* Mixes calls, casts, slices and chunked arguments. Every actor must see every step in order. */
static void *run_lane(void *argument) {
    static const char padding[300000];
    static const char format[] = "{lane: i, number: i, padding: b}";
    const lane *own = argument;
    for (int step = 0; step < STEPS; step++) {
        size_t size = step % 97 == own->number ? sizeof padding : (size_t)step;
        mw_status status = MW_OK;
        if (step % 50 == 0)
            status =
                mw_await(mw_call(own->all, "step", format, own->number, step, padding, size), NULL);
        else if (step % 3 == 0)
            mw_future_destroy(mw_call(own->all, "step", format, own->number, step, padding, size));
        for (int half = 0; step % 50 && step % 3 && half < 2 && status == MW_OK; half++)
            status =
                mw_cast(own->halves[half], "step", NULL, format, own->number, step, padding, size);
        *own->failures += status != MW_OK;
    }
    return NULL;
}

static void messages_from_many_threads_arrive_once_and_in_order(void **state) {
    cluster *self = *state;
    mw_mesh *testers = spawn_class(self->client, "host=2,gpu=2", "tester");
    mw_mesh *halves[] = {slice_of(testers, "gpu=0"), slice_of(testers, "gpu=1")};
    atomic_int failures = 0;
    lane lanes[LANES];
    pthread_t threads[LANES];
    for (int i = 0; i < LANES; i++) {
        lanes[i] = (lane){testers, {halves[0], halves[1]}, i, &failures};
        assert_int_equal(pthread_create(&threads[i], NULL, run_lane, &lanes[i]), 0);
    }
    for (int i = 0; i < LANES; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(failures, 0);
    SUCCEEDS(mw_client_flush(self->client, 60, &err));
    mw_call_options sum = {.size = sizeof sum, .reducer = MW_REDUCE_SUM};
    assert_int_equal(await_int(mw_call_with(testers, "count", &sum, "")), 4 * LANES * STEPS);
    mw_mesh_destroy(halves[0]);
    mw_mesh_destroy(halves[1]);
    dismiss(testers);
}

static void a_message_leaves_without_being_awaited(void **state) {
    cluster *self = *state;
    mw_mesh *tester = spawn_class(self->client, "", "tester");
    for (int i = 0; i < 100; i++)
        SUCCEEDS(mw_cast(tester, "step", &err, "{lane: i, number: i}", 0, i));
    /* This blocks outside the SDK until the cast behind those hundred has been handled. */
    close(hold_actor(self, tester));
    dismiss(tester);
}

typedef struct flood {
    const mw_mesh *actor;
    atomic_int sent;
    mw_status status;
} flood;

enum {
    FLOOD_COUNT = 1000,
    FLOOD_SIZE = 32 << 10
};

static void *run_flood(void *argument) {
    static const char padding[FLOOD_SIZE];
    flood *own = argument;
    for (; own->sent < FLOOD_COUNT && own->status == MW_OK; own->sent++)
        own->status = mw_cast(own->actor, "step", NULL, "{lane: i, number: i, padding: b}", 0,
                              (int)own->sent, padding, sizeof padding);
    return NULL;
}

static void a_full_mailbox_blocks_its_sender_and_nothing_else(void **state) {
    cluster *self = *state;
    mw_mesh *testers = spawn_class(self->client, "host=2", "tester");
    mw_mesh *idle = slice_of(testers, "host=0");
    mw_mesh *busy = slice_of(testers, "host=1");
    int gate = hold_actor(self, busy);
    flood own = {.actor = busy};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_flood, &own), 0);
    int fitting = (8 << 20) / (FLOOD_SIZE + 160);
    for (int i = 0; i < 200 || own.sent < fitting; i++)
        assert_int_equal(await_int(mw_call(idle, "step", "{lane: i, number: i}", 0, i)), i);
    assert_in_range(own.sent, fitting, fitting + 2);
    close(gate);
    pthread_join(thread, NULL);
    assert_int_equal(own.status, MW_OK);
    assert_int_equal(await_int(mw_call(busy, "bytes", "")), FLOOD_COUNT * FLOOD_SIZE);
    mw_mesh_destroy(idle);
    mw_mesh_destroy(busy);
    dismiss(testers);
}

static void a_blocked_sender_is_released_when_the_mesh_stops(void **state) {
    cluster *self = *state;
    mw_mesh *tester = spawn_class(self->client, "", "tester");
    int gate = hold_actor(self, tester);
    flood own = {.actor = tester};
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, run_flood, &own), 0);
    while (own.sent < (8 << 20) / (FLOOD_SIZE + 160))
        SUCCEEDS(mw_await(mw_list_hosts(self->client), &err));
    SUCCEEDS(mw_await(mw_stop(tester, 0.01), &err));
    pthread_join(thread, NULL);
    FAILS(MW_NOT_FOUND, "stopped", mw_await(mw_call(tester, "count", ""), &err));
    assert_int_not_equal(mw_client_flush(self->client, 60, NULL), MW_OK);
    SUCCEEDS(mw_client_flush(self->client, 60, &err));
    close(gate);
    mw_mesh_destroy(tester);
}

static void a_busy_actor_does_not_stall_its_neighbour(void **state) {
    cluster *self = *state;
    mw_mesh *tester = spawn_class(self->client, "", "tester");
    mw_mesh *probe;
    int gate = hold_actor(self, tester);
    SUCCEEDS(mw_await_mesh(mw_spawn_actors(tester, "probe", NULL), &probe, &err));
    assert_int_equal(await_int(mw_call(probe, "add", "i", 3)), 3);
    dismiss(probe);
    close(gate);
    dismiss(tester);
}

static void the_cluster_reduces_numbers_and_tensors(void **state) {
    mw_mesh *probes = spawn_probes(((cluster *)*state)->client, "host=2,gpu=3");
    mw_call_options options = {.size = sizeof options, .reducer = MW_REDUCE_MAX};
    mw_value *result;
    int rank;
    SUCCEEDS(mw_await_value(mw_call_with(probes, "whoami", &options, ""), &result, &err));
    SUCCEEDS(mw_value_read(result, &err, "{rank: i}", &rank));
    assert_int_equal(rank, 5);
    mw_value_destroy(result);

    static float numbers[100000];
    for (int i = 0; i < 100000; i++)
        numbers[i] = (float)i;
    mw_array array = {MW_FLOAT32, 2, {1000, 100}, numbers};
    options.reducer = MW_REDUCE_SUM;
    SUCCEEDS(mw_await_value(mw_call_with(probes, "echo", &options, "T", &array), &result, &err));
    SUCCEEDS(mw_value_read(result, &err, "T", &array));
    for (int i = 0; i < 100000; i++)
        REQUIRE(((const float *)array.data)[i] == 6.0F * (float)i);
    mw_value_destroy(result);
    FAILS(MW_INVALID_ARGUMENT, "cannot fold a string",
          mw_await(mw_call_with(probes, "echo", &options, "s", "x"), &err));
    dismiss(probes);
}

static void a_reply_too_large_to_reduce_is_refused_with_advice(void **state) {
    mw_mesh *tester = spawn_class(((cluster *)*state)->client, "", "tester");
    mw_call_options sum = {.size = sizeof sum, .reducer = MW_REDUCE_SUM};
    FAILS(MW_TOO_LARGE, "no reducer",
          mw_await(mw_call_with(tester, "produce", &sum, "i", 17 << 20), &err));
    assert_int_equal(await_int(mw_call(tester, "count", "")), 0);
    dismiss(tester);
}

static void mistakes_are_named_and_the_mesh_goes_on(void **state) {
    mw_client *client = ((cluster *)*state)->client;
    mw_mesh *probes = spawn_probes(client, "gpu=2");
    mw_mesh *other;
    mw_value *value;
    FAILS(MW_NOT_FOUND, "unknown endpoint \"nope\": the class \"probe\" has echo, add",
          mw_await(mw_call(probes, "nope", ""), &err));
    FAILS(MW_NOT_FOUND, "unknown endpoint", mw_cast(probes, "nope", &err, ""));
    FAILS(MW_INVALID_ARGUMENT, "unknown label \"rack\": the mesh has gpu=2",
          mw_mesh_slice(probes, "rack=0", &other, &err));
    FAILS(MW_INVALID_ARGUMENT, "expected a number",
          mw_await(mw_call(probes, "add", "s", "x"), &err));
    FAILS(MW_INVALID_ARGUMENT, "format", mw_await(mw_call(probes, "add", "q"), &err));
    FAILS(MW_INVALID_ARGUMENT, "not a reducer",
          mw_await(mw_call_with(probes, "get",
                                &(mw_call_options){.size = sizeof(mw_call_options), .reducer = 99},
                                ""),
                   &err));
    FAILS(MW_INVALID_ARGUMENT, "set .size",
          mw_await(mw_call_with(probes, "get", &(mw_call_options){0}, ""), &err));
    FAILS(MW_INVALID_ARGUMENT, "mw_await_values",
          mw_await_value(mw_call(probes, "get", ""), &value, &err));
    FAILS(MW_INVALID_ARGUMENT, "\"engine\"", mw_await(mw_fetch(probes, 1), &err));
    FAILS(MW_INVALID_ARGUMENT, "NULL", mw_await(mw_call(NULL, "get", ""), &err));
    FAILS(MW_NOT_FOUND, "unknown mesh \"nope\"", mw_await(mw_find(client, "nope"), &err));
    SUCCEEDS(mw_await(mw_call(probes, "get", ""), &err));
    SUCCEEDS(mw_client_flush(client, 60, &err));
    dismiss(probes);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_call_gives_each_member_its_ranks),
        cmocka_unit_test(a_value_mesh_is_read_by_point),
        cmocka_unit_test(a_reshaped_mesh_is_called_and_spawned_on_under_its_new_labels),
        cmocka_unit_test(views_of_a_value_mesh_outlive_it_and_keep_its_failures),
        cmocka_unit_test(arguments_of_every_size_come_back_whole),
        cmocka_unit_test(messages_from_many_threads_arrive_once_and_in_order),
        cmocka_unit_test(a_message_leaves_without_being_awaited),
        cmocka_unit_test(a_full_mailbox_blocks_its_sender_and_nothing_else),
        cmocka_unit_test(a_blocked_sender_is_released_when_the_mesh_stops),
        cmocka_unit_test(a_busy_actor_does_not_stall_its_neighbour),
        cmocka_unit_test(the_cluster_reduces_numbers_and_tensors),
        cmocka_unit_test(a_reply_too_large_to_reduce_is_refused_with_advice),
        cmocka_unit_test(mistakes_are_named_and_the_mesh_goes_on),
    };
    return cmocka_run_group_tests(tests, cluster_set_up, cluster_tear_down);
}
