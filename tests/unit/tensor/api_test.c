/* The SDK's tensor API, on engines that it reaches without gRPC. */
#include "api/shape.h"
#include "client/tensor/outlet.h"
#include "rig.h"

#include <math.h>
#include <pthread.h>
#include <stdio.h>

static rig *mesh;
static mw_scope *s;

static int start(void **state) {
    (void)state;
    mesh = rig_create("host=2,gpu=1", "01", MW_CPU);
    s = mw_scope_create(rig_get_engines(mesh));
    return 0;
}

static int stop(void **state) {
    (void)state;
    mw_scope_destroy(s);
    rig_destroy(mesh);
    return 0;
}

static double item(const mw_tensor *tensor, const char *at) {
    double value;
    SUCCEEDS(mw_tensor_item(tensor, at, &value, &err));
    return value;
}

#define REFUSED(tensor, code, text) FAILS(code, text, mw_tensor_describe(tensor, NULL, &err))

static void each_mistake_is_refused_at_the_call_with_its_own_code(void **state) {
    (void)state;
    mw_tensor *x = mw_zeros(s, MW_FLOAT32, 2, 3);
    mw_tensor *bytes = mw_to(s, x, MW_UINT8);
    REFUSED(mw_add(s, x, mw_t(s, x)), MW_WRONG_SHAPE,
            "do not broadcast; self is float32[2,3], other is float32[3,2]");
    REFUSED(mw_softmax(s, bytes, 0), MW_WRONG_DTYPE, "takes floating-point tensors, not uint8");
    REFUSED(mw_mul_(s, bytes, 0.5), MW_WRONG_DTYPE,
            "float32[2,3], which cannot be written to uint8");
    REFUSED(mw_add_(s, mw_expand(s, mw_scalar(s, 0), 2), 1), MW_WRONG_SHAPE, "share a place");
    REFUSED(mw_split(s, x, 1, 1, (mw_tensor *[2]){0}, 2), MW_INVALID_ARGUMENT, "3 results, not 2");
    REFUSED(mw_view(s, mw_t(s, x), 6), MW_WRONG_SHAPE, "contiguous");
    REFUSED(mw_sum(s, x, 1, -1), MW_WRONG_SHAPE, "dimension 1 is given twice");
    REFUSED(mw_all_reduce(s, x, MW_SUM, "rack"), MW_INVALID_ARGUMENT, "label \"rack\"");
    REFUSED(mw_apply(s, "conjure", MW_INTS(1)), MW_NOT_FOUND, "conjure: there is no such");
    REFUSED(mw_put_shards(s, (&(mw_array){MW_UINT8, 1, {3}, "abc"})), MW_WRONG_SHAPE,
            "first size must be 2");
    REFUSED(mw_put(s, (&(mw_array){MW_BOOL8, 1, {1}, "a"})), MW_INVALID_ARGUMENT, "0 or 1");
    REFUSED(mw_relu(NULL, x), MW_NO_MEMORY, "out of memory");
    mw_tensor_drop(bytes);
    REFUSED(mw_clone(s, bytes), MW_TENSOR_DROPPED, "self has been dropped");
    FAILS(MW_WRONG_SHAPE, "float32[2,3]", mw_tensor_item(x, NULL, &(double){0}, &err));
    assert_true(item(mw_sum(s, x), "host=1") == 0);
}

static void a_reducer_means_the_same_in_a_collective_or_is_refused(void **state) {
    (void)state;
    mw_tensor *x = mw_put_shards(s, (&(mw_array){MW_FLOAT32, 1, {2}, (float[]){3, 5}}));
    assert_true(item(mw_all_reduce(s, x, MW_REDUCE_SUM, NULL), NULL) == 8);
    assert_true(item(mw_all_reduce(s, x, MW_REDUCE_MIN, NULL), NULL) == 3);
    assert_true(item(mw_all_reduce(s, x, MW_REDUCE_MAX, NULL), NULL) == 5);
    REFUSED(mw_all_reduce(s, x, MW_REDUCE_NONE, NULL), MW_INVALID_ARGUMENT, "not a reduction");
    REFUSED(mw_all_reduce(s, x, MW_REDUCE_AND, NULL), MW_INVALID_ARGUMENT, "not a reduction");
    REFUSED(mw_all_reduce(s, x, MW_REDUCE_OR, NULL), MW_INVALID_ARGUMENT, "not a reduction");
}

static void null_leaves_out_a_bias_and_nothing_else(void **state) {
    (void)state;
    mw_tensor *x = mw_full(s, MW_FLOAT32, 2, 1, 3);
    char source[64];
    assert_true(item(mw_linear(s, x, x, NULL), NULL) == 12);
    snprintf(source, sizeof source, "api_test.c:%d: linear: weight is missing", __LINE__ + 1);
    mw_tensor *wrong = mw_linear(s, x, NULL, NULL);
    REFUSED(wrong, MW_INVALID_ARGUMENT, source);
    REFUSED(mw_add_(s, NULL, x), MW_INVALID_ARGUMENT, "add_: self is missing");
    mw_tensor *bias_without_memory = mw_zeros(NULL, MW_FLOAT32, 1);
    REFUSED(mw_linear(s, x, x, bias_without_memory), MW_NO_MEMORY, "out of memory");
    mw_tensor_drop(bias_without_memory);
}

static void an_int64_number_stays_exact(void **state) {
    (void)state;
    mw_tensor *large = mw_full(s, MW_INT64, INT64_MAX - 2, 1);
    assert_true(item(mw_sub(s, mw_add(s, large, 1), INT64_MAX - 4), NULL) == 3);
    assert_true(item(mw_eq(s, large, INT64_MAX - 3), NULL) == 0);
}

static void the_forms_write_where_they_are_told(void **state) {
    (void)state;
    mw_tensor *x = mw_view(s, mw_arange(s, MW_FLOAT32, 0, 6, 1), 2, 3);
    mw_tensor *column = mw_select(s, x, 1, 1);
    assert_ptr_equal(mw_mul_(s, column, 10), column);
    assert_true(item(mw_sum(s, x), NULL) == 60);
    assert_ptr_equal(mw_apply(s, "sum", MW_INPUTS(1, x), MW_INTS(false, 1), .out = {column}),
                     column);
    assert_true(item(mw_sum(s, x), NULL) == 70);
    REFUSED(mw_apply(s, "relu", MW_INPUTS(1, x), .out = {column}), MW_WRONG_SHAPE, "float32[2]");
    FAILS(MW_WRONG_SHAPE, "relu", mw_tensor_item(mw_sum(s, x), NULL, &(double){0}, &err));
}

static void several_results_reach_their_handles(void **state) {
    (void)state;
    mw_tensor *parts[3];
    mw_tensor *places;
    mw_split(s, mw_arange(s, MW_BFLOAT16, 1, 6, 1), 2, 0, parts, 3);
    mw_tensor *turned = mw_cat(s, ((mw_tensor *[]){parts[2], parts[0]}), 2, 0);
    assert_true(item(mw_sum(s, mw_topk(s, turned, 2, 0, &places)), NULL) == 7);
    assert_true(item(mw_select(s, places, 0, 1), NULL) == 2);
    mw_max(s, turned, 4, &places);
    REFUSED(places, MW_WRONG_SHAPE, "dimension 4");
}

static void the_generator_goes_on_from_a_state_that_was_kept(void **state) {
    (void)state;
    mw_manual_seed(s, 5);
    double first = item(mw_normal(s, 0, 1, 1), "host=1");
    mw_tensor *kept = mw_get_rng_state(s);
    double second = item(mw_normal(s, 0, 1, 1), "host=1");
    mw_manual_seed(s, 5);
    assert_true(first != second && item(mw_normal(s, 0, 1, 1), "host=1") == first);
    mw_manual_seed(s, 6);
    mw_set_rng_state(s, kept);
    assert_true(item(mw_normal(s, 0, 1, 1), "host=1") == second);
    mw_set_rng_state(s, mw_index_select(s, kept, 0, mw_full(s, MW_INT64, 2, 2)));
    FAILS(MW_INVALID_ARGUMENT, "the index 2",
          mw_tensor_item(mw_uniform(s, 0, 1, 1), NULL, &(double){0}, &err));
    assert_true(item(mw_rank(s, NULL), "host=1") == 1 && item(mw_rank(s, "gpu"), "host=1") == 0);
}

static void an_error_rides_to_the_end_with_its_line(void **state) {
    (void)state;
    mw_tensor *x = mw_zeros(s, MW_FLOAT32, 2, 3);
    char source[64];
    SUCCEEDS(mw_scope_check(s, &err));
    snprintf(source, sizeof source, "api_test.c:%d: matmul: the inner sizes", __LINE__ + 1);
    mw_tensor *wrong = mw_matmul(s, x, x);
    mw_tensor *end = mw_sum(s, mw_relu(s, wrong));
    FAILS(MW_WRONG_SHAPE, source, mw_tensor_item(end, NULL, &(double){0}, &err));
    FAILS(MW_WRONG_SHAPE, source, mw_scope_check(s, &err));
}

static void a_refused_update_poisons_what_it_was_to_write(void **state) {
    (void)state;
    mw_tensor *weights = mw_zeros(s, MW_FLOAT32, 2, 3);
    mw_tensor *row = mw_slice(s, weights, 0, 0, 1, 1);
    mw_tensor *untouched = mw_scalar(s, 4);
    mw_add_(s, row, mw_matmul(s, untouched, untouched));
    FAILS(MW_WRONG_SHAPE, "matmul: both factors",
          mw_tensor_item(mw_sum(s, weights), "host=1", &(double){0}, &err));
    assert_true(item(untouched, NULL) == 4);
}

static void an_alias_keeps_a_tensor_beyond_its_scope(void **state) {
    (void)state;
    mw_scope *inner = mw_scope_create(rig_get_engines(mesh));
    mw_tensor *kept = mw_alias(s, mw_exp(inner, mw_scalar(inner, 0)));
    mw_scope_destroy(inner);
    mw_scalar(s, 7);
    assert_true(item(kept, "host=1") == 1);
}

static void large_shards_arrive_whole_and_random_ones_differ_by_rank(void **state) {
    (void)state;
    enum {
        COUNT = 50001
    };
    static int64_t values[2][COUNT];
    mw_value *shard;
    mw_array array;
    for (int64_t i = 0; i < COUNT; i++)
        values[1][i] = INT64_MAX - i;
    mw_tensor *dealt = mw_put_shards(s, (&(mw_array){MW_INT64, 2, {2, COUNT}, values}));
    SUCCEEDS(mw_tensor_fetch(dealt, "host=1", &shard, &err));
    SUCCEEDS(mw_value_read(shard, &err, "T", &array));
    assert_memory_equal(array.data, values[1], sizeof values[1]);
    mw_value_destroy(shard);
    mw_tensor *random = mw_uniform(s, 0, 1, 1);
    assert_true(item(random, "host=0") != item(random, "host=1"));
}

static void *add_many(void *total) {
    for (int i = 0; i < 200; i++) {
        mw_scope *own = mw_scope_create(rig_get_engines(mesh));
        mw_add_(own, total, mw_all_reduce(own, mw_alias(s, mw_scalar(own, 1)), MW_SUM, NULL));
        mw_scope_destroy(own);
    }
    return NULL;
}

static void threads_share_a_controller_and_ranks_stay_in_step(void **state) {
    (void)state;
    pthread_t threads[4];
    mw_tensor *total = mw_scalar(s, 0);
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, add_many, total), 0);
    for (size_t i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    assert_true(item(total, "host=0") == 1600 && item(total, "host=1") == 1600);
}

typedef struct counter {
    int sends;
    bool down, closed;
} counter;

static mw_status count_send(void *context, const mw_shape *to, mw_bytes program, mw_error *err) {
    (void)to;
    (void)program;
    counter *out = context;
    out->sends++;
    return out->down ? MW_FAIL(err, MW_UNAVAILABLE, "the link is down") : MW_OK;
}

static void note_close(void *context) {
    ((counter *)context)->closed = true;
}

static void views_and_drops_ride_along_and_a_lost_send_is_final(void **state) {
    (void)state;
    static const mw_tensor_outlet outlet = {.send = count_send, .close = note_close};
    static const mw_shape one;
    counter out = {0};
    mw_engines *engines;
    SUCCEEDS(mw_engines_open(&outlet, &out, &one, 1, &engines, &err));
    mw_scope *other = mw_scope_create(engines);
    mw_engines_destroy(engines);
    mw_tensor *x = mw_zeros(other, MW_FLOAT32, 2, 2);
    mw_tensor_drop(mw_t(other, x));
    assert_int_equal(out.sends, 1);
    REFUSED(mw_relu(s, x), MW_WRONG_MESH, "self is not on the scope's engines");
    out.down = true;
    REFUSED(mw_relu(other, x), MW_UNAVAILABLE, "relu: the link is down");
    out.down = false;
    FAILS(MW_UNAVAILABLE, "the link is down", mw_tensor_fetch(x, NULL, NULL, &err));
    assert_false(out.closed);
    mw_scope_destroy(other);
    assert_true(out.closed);
    assert_int_equal(out.sends, 2);
}

/* In float32, each of the others is lost when it is added to the likely class's 1. */
static void many_unlikely_classes_add_up(void **state) {
    (void)state;
    mw_tensor *logits = mw_full(s, MW_FLOAT32, -17, 1, 50001);
    mw_fill_(s, mw_select(s, logits, 1, 0), 0);
    mw_tensor *loss = mw_cross_entropy(s, logits, mw_zeros(s, MW_INT64, 1), MW_SUM);
    assert_true(fabs(item(loss, NULL) - log1p(50000 * exp(-17))) < 1e-6);
}

/* In bfloat16, 256 + 1 is 256. */
static void a_row_that_is_looked_up_often_gets_all_of_its_gradient(void **state) {
    (void)state;
    mw_tensor *table = mw_requires_grad_(s, mw_ones(s, MW_BFLOAT16, 1, 1));
    mw_tensor *grad;
    mw_grad(s, mw_sum(s, mw_embedding(s, table, mw_zeros(s, MW_INT64, 1024))), &table, &grad, 1);
    assert_true(item(grad, NULL) == 1024);
}

#define API_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        API_TEST(each_mistake_is_refused_at_the_call_with_its_own_code),
        API_TEST(a_reducer_means_the_same_in_a_collective_or_is_refused),
        API_TEST(null_leaves_out_a_bias_and_nothing_else),
        API_TEST(an_int64_number_stays_exact),
        API_TEST(many_unlikely_classes_add_up),
        API_TEST(a_row_that_is_looked_up_often_gets_all_of_its_gradient),
        API_TEST(the_forms_write_where_they_are_told),
        API_TEST(several_results_reach_their_handles),
        API_TEST(the_generator_goes_on_from_a_state_that_was_kept),
        API_TEST(an_error_rides_to_the_end_with_its_line),
        API_TEST(a_refused_update_poisons_what_it_was_to_write),
        API_TEST(an_alias_keeps_a_tensor_beyond_its_scope),
        API_TEST(large_shards_arrive_whole_and_random_ones_differ_by_rank),
        API_TEST(threads_share_a_controller_and_ranks_stay_in_step),
        API_TEST(views_and_drops_ride_along_and_a_lost_send_is_final),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
