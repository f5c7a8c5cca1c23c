/* Collectives between processes, through whole engines: NCCL's check on "cuda". */
#include "fixture.h"

static void every_reduction_reaches_every_rank(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    static const mw_reduction reductions[] = {MW_SUM, MW_AVG, MW_PROD, MW_MIN, MW_MAX};
    static const double expected[] = {
        [MW_SUM] = 3, [MW_AVG] = 1.5, [MW_PROD] = -28, [MW_MIN] = -4, [MW_MAX] = 7};
    mw_tensor *integers = deal(s, (int64_t[]){7, -4}, 2);
    mw_tensor *reals = mw_to(s, integers, MW_FLOAT32);
    for (size_t i = 0; i < sizeof reductions / sizeof *reductions; i++) {
        mw_reduction reduction = reductions[i];
        mw_tensor *reduced = mw_all_reduce(s, reals, reduction, NULL);
        assert_true(item(reduced, "gpu=0") == expected[reduction]);
        assert_true(item(reduced, "gpu=1") == expected[reduction]);
        if (reduction != MW_AVG)
            assert_true(item(mw_all_reduce(s, integers, reduction, "gpu"), "gpu=1") ==
                        expected[reduction]);
    }
    mw_tensor *nothing = mw_all_reduce(s, mw_zeros(s, MW_FLOAT32, 0, 3), MW_SUM, NULL);
    assert_true(item(mw_sum(s, nothing), "gpu=1") == 0);
}

static void every_dtype_is_reduced(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *dealt = mw_expand(s, deal(s, (int64_t[]){3, 6}, 2), 20000);
    for (mw_dtype dtype = MW_FLOAT32; dtype <= MW_BOOL8; dtype++) {
        mw_tensor *x = mw_to(s, dealt, dtype);
        mw_tensor *sum = mw_to(s, mw_all_reduce(s, x, MW_SUM, NULL), MW_FLOAT64);
        assert_true(item(mw_mean(s, sum), "gpu=1") == (dtype == MW_BOOL8 ? 1 : 9));
        mw_tensor *least = mw_all_reduce(s, mw_select(s, x, 0, 0), MW_MIN, NULL);
        assert_true(item(least, "gpu=1") == (dtype == MW_BOOL8 ? 1 : 3));
        if (dtype <= MW_BFLOAT16)
            assert_true(item(mw_amin(s, mw_all_reduce(s, x, MW_AVG, NULL)), "gpu=0") == 4.5);
    }
}

/* Rank r's loss is weight[r] x the reduction, and the gradient is that of the losses' sum. */
static void gradients_pass_back_through_an_all_reduce(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    static const struct {
        mw_reduction reduction;
        int64_t values[2];
        double expected[2];
    } cases[] = {{MW_SUM, {1, 2}, {8, 8}},
                 {MW_AVG, {1, 2}, {4, 4}},
                 {MW_MAX, {1, 2}, {0, 8}},
                 {MW_MIN, {1, 2}, {8, 0}},
                 {MW_MIN, {2, 2}, {4, 4}}};
    mw_tensor *weight = deal(s, (int64_t[]){3, 5}, 2);
    mw_tensor *x = NULL;
    mw_tensor *grad;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        x = mw_requires_grad_(s, mw_to(s, deal(s, cases[i].values, 2), MW_FLOAT32));
        mw_grad(s, mw_mul(s, mw_all_reduce(s, x, cases[i].reduction, NULL), weight), &x, &grad, 1);
        assert_true(item(grad, "gpu=0") == cases[i].expected[0]);
        assert_true(item(grad, "gpu=1") == cases[i].expected[1]);
    }
    mw_grad(s, mw_all_reduce(s, x, MW_PROD, NULL), &x, &grad, 1, .reduction = MW_SUM);
    FAILS(MW_UNSUPPORTED, "going back through all_reduce (collective_test.c:",
          mw_tensor_item(grad, "gpu=1", &(double){0}, &err));
}

static void grad_reduces_over_the_dimensions_that_it_is_given(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *params[] = {mw_scalar(s, 2), mw_scalar(s, 5), mw_scalar(s, 7)};
    mw_tensor *grads[3];
    for (size_t i = 0; i < 3; i++)
        mw_requires_grad_(s, params[i]);
    mw_tensor *loss = mw_mul(s, mw_mul(s, params[0], mw_rank(s, NULL)), params[1]);
    mw_grad(s, loss, params, grads, 3, .reduction = MW_AVG, .over = "host");
    assert_true(item(grads[0], "host=1,gpu=0") == 5 && item(grads[0], "host=0,gpu=1") == 10);
    assert_true(item(grads[1], "host=0,gpu=0") == 2 && item(grads[2], "host=1,gpu=1") == 0);
}

/* The loss's gradient reads nothing of what is poisoned. */
static void one_ranks_poison_reaches_every_reduced_gradient(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *x = mw_requires_grad_(s, mw_scalar(s, 1));
    mw_tensor *grad;
    mw_tensor *picked =
        mw_index_select(s, mw_ones(s, MW_FLOAT32, 3), 0, deal(s, (int64_t[]){0, 3}, 2));
    mw_tensor *loss = mw_add(s, x, picked);
    mw_grad(s, loss, &x, &grad, 1);
    assert_true(item(grad, "gpu=0") == 1);
    FAILS(MW_INVALID_ARGUMENT, "the index 3", mw_tensor_item(grad, "gpu=1", &(double){0}, &err));
    mw_grad(s, loss, &x, &grad, 1, .reduction = MW_SUM);
    FAILS(MW_INVALID_ARGUMENT, "index_select at gpu=1",
          mw_tensor_item(grad, "gpu=0", &(double){0}, &err));
    mw_grad(s, mw_square(s, x), &x, &grad, 1, .reduction = MW_SUM);
    assert_true(item(grad, "gpu=0") == 4);
}

static void the_rest_of_the_reduce_table_moves_the_right_rows(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *x = mw_add(s, mw_arange(s, MW_FLOAT32, 1, 3, 1), mw_mul(s, mw_rank(s, NULL), 10));
    HOLDS(mw_all_gather(s, x, "host"), "host=1,gpu=1", 11, 12, 31, 32);
    HOLDS(mw_all_gather(s, x, NULL), "gpu=1", 1, 2, 11, 12, 21, 22, 31, 32);
    HOLDS(mw_all_to_all(s, x, "host"), "host=1,gpu=0", 2, 22);
    HOLDS(mw_all_to_all(s, x, "gpu"), "host=1,gpu=0", 21, 31);
    HOLDS(mw_reduce_scatter(s, x, MW_SUM, "host"), "host=1,gpu=1", 44);
    HOLDS(mw_reduce_scatter(s, x, MW_AVG, "gpu"), "host=1,gpu=0", 26);
    HOLDS(mw_reduce_scatter(s, x, MW_MIN, "host"), "host=0,gpu=1", 11);
    HOLDS(mw_reduce_scatter(s, x, MW_PROD, "gpu"), "host=0,gpu=1", 24);
    HOLDS(mw_reduce_scatter(s, mw_gt(s, x, 11), MW_SUM, "gpu"), "host=0,gpu=1", 1);
    HOLDS(mw_all_to_all(s, mw_t(s, mw_all_gather(s, x, "host")), "gpu"), "gpu=1", 2, 22, 12, 32);
    FAILS(MW_WRONG_SHAPE, "the first size must be 4",
          mw_tensor_describe(mw_all_to_all(s, x, NULL), NULL, &err));
}

static mw_tensor *gradient_of(mw_scope *s, mw_tensor *y, mw_tensor *weights, mw_tensor *x) {
    mw_tensor *grad;
    return mw_grad(s, mw_sum(s, mw_mul(s, y, weights)), &x, &grad, 1);
}

static void gradients_pass_back_through_the_other_collectives(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *x = mw_put_shards(s, (&(mw_array){MW_FLOAT32, 2, {2, 2}, (float[]){1, 5, 2, 5}}));
    mw_tensor *one = deal(s, (int64_t[]){2, 6}, 2);
    mw_tensor *two = mw_add(s, one, mw_arange(s, MW_INT64, 0, 2, 1));
    mw_requires_grad_(s, x);
    HOLDS(gradient_of(s, mw_all_gather(s, x, NULL), mw_unsqueeze(s, two, 1), x), "gpu=1", 10, 10);
    HOLDS(gradient_of(s, mw_all_to_all(s, x, NULL), two, x), "gpu=1", 3, 7);
    HOLDS(gradient_of(s, mw_reduce_scatter(s, x, MW_SUM, NULL), one, x), "gpu=1", 2, 6);
    HOLDS(gradient_of(s, mw_reduce_scatter(s, x, MW_AVG, NULL), one, x), "gpu=0", 1, 3);
    HOLDS(gradient_of(s, mw_reduce_scatter(s, x, MW_MAX, NULL), one, x), "gpu=0", 0, 3);
    HOLDS(gradient_of(s, mw_reduce_scatter(s, x, MW_MAX, NULL), one, x), "gpu=1", 2, 3);
}

static const float *fetch_floats(const mw_tensor *tensor, const char *at, mw_value **keeper) {
    mw_array array;
    SUCCEEDS(mw_tensor_fetch(tensor, at, keeper, &err));
    SUCCEEDS(mw_value_read(*keeper, &err, "T", &array));
    return array.data;
}

static void a_large_strided_tensor_is_summed_to_the_same_bits(void **state) {
    enum {
        ROWS = 1201,
        COLUMNS = 1003
    };
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *x = mw_t(s, mw_normal(s, 0, 1, ROWS, COLUMNS));
    mw_tensor *sum = mw_all_reduce(s, x, MW_SUM, NULL);
    mw_value *kept[4];
    const float *parts[] = {fetch_floats(x, "gpu=0", &kept[0]), fetch_floats(x, "gpu=1", &kept[1])};
    const float *sums[] = {fetch_floats(sum, "gpu=0", &kept[2]),
                           fetch_floats(sum, "gpu=1", &kept[3])};
    assert_true(parts[0][0] != parts[1][0]);
    for (size_t i = 0; i < (size_t)ROWS * COLUMNS; i++)
        if (sums[0][i] != parts[0][i] + parts[1][i] || sums[1][i] != sums[0][i])
            fail_msg("element %zu is %g and %g", i, sums[0][i], sums[1][i]);
    for (size_t i = 0; i < 4; i++)
        mw_value_destroy(kept[i]);
}

static void many_collectives_run_without_a_fetch(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *one = mw_scalar(s, 1);
    mw_tensor *total = mw_scalar(s, 0);
    for (int i = 0; i < 200; i++)
        mw_add_(s, total, mw_all_reduce(s, one, MW_SUM, NULL));
    assert_true(item(total, "gpu=1") == 400);
}

static void poison_spreads_to_the_other_rank_and_harms_nothing_else(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *table = mw_full(s, MW_FLOAT32, 5, 3);
    mw_tensor *picked = mw_index_select(s, table, 0, deal(s, (int64_t[]){0, 3}, 2));
    mw_tensor *sum = mw_all_reduce(s, picked, MW_SUM, NULL);
    double value;
    assert_true(item(picked, "gpu=0") == 5);
    FAILS(MW_INVALID_ARGUMENT, "index_select at gpu=1: the index 3 is out of range",
          mw_tensor_item(sum, "gpu=0", &value, &err));
    assert_true(item(mw_sum(s, mw_all_reduce(s, table, MW_SUM, NULL)), "gpu=0") == 30);
}

static void a_dead_rank_fails_the_collective(void **state) {
    fixture *f = *state;
    mw_tensor *x = mw_scalar(f->scope, 2);
    mw_tensor *before = mw_all_reduce(f->scope, x, MW_SUM, NULL);
    double value;
    assert_true(item(before, "gpu=0") == 4 && item(before, "gpu=1") == 4);
    rig_kill(f->mesh, 1);
    FAILS(MW_COLLECTIVE_FAILED, "rank 1 is gone",
          mw_tensor_item(mw_all_reduce(f->scope, x, MW_SUM, NULL), "gpu=0", &value, &err));
    assert_true(item(mw_add(f->scope, before, x), "gpu=0") == 6);
}

static void groups_follow_the_named_dimensions(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    mw_tensor *x = deal(s, (int64_t[]){1, 10, 100, 1000}, 4);
    mw_tensor *over_hosts = mw_all_reduce(s, x, MW_SUM, "host");
    mw_tensor *over_gpus = mw_all_reduce(s, x, MW_SUM, "gpu");
    assert_true(item(over_hosts, "host=1,gpu=0") == 101 && item(over_hosts, "gpu=1") == 1010);
    assert_true(item(over_gpus, "host=0,gpu=1") == 11 && item(over_gpus, "host=1") == 1100);
    assert_true(item(mw_all_reduce(s, over_gpus, MW_SUM, "host"), "gpu=1") == 1111);
    assert_true(item(mw_all_reduce(s, x, MW_MAX, "gpu,host"), NULL) == 1000);
}

int check_collective(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_reduction_reaches_every_rank, start_two, stop),
        cmocka_unit_test_setup_teardown(a_large_strided_tensor_is_summed_to_the_same_bits,
                                        start_two, stop),
        cmocka_unit_test_setup_teardown(many_collectives_run_without_a_fetch, start_two, stop),
        cmocka_unit_test_setup_teardown(poison_spreads_to_the_other_rank_and_harms_nothing_else,
                                        start_two, stop),
        cmocka_unit_test_setup_teardown(every_dtype_is_reduced, start_two, stop),
        cmocka_unit_test_setup_teardown(gradients_pass_back_through_an_all_reduce, start_two, stop),
        cmocka_unit_test_setup_teardown(grad_reduces_over_the_dimensions_that_it_is_given,
                                        start_four, stop),
        cmocka_unit_test_setup_teardown(one_ranks_poison_reaches_every_reduced_gradient, start_two,
                                        stop),
        cmocka_unit_test_setup_teardown(a_dead_rank_fails_the_collective, start_two, stop),
        cmocka_unit_test_setup_teardown(groups_follow_the_named_dimensions, start_four, stop),
        cmocka_unit_test_setup_teardown(the_rest_of_the_reduce_table_moves_the_right_rows,
                                        start_four, stop),
        cmocka_unit_test_setup_teardown(gradients_pass_back_through_the_other_collectives,
                                        start_two, stop),
    };
    return cmocka_run_group_tests_name("collective", tests, NULL, NULL);
}
