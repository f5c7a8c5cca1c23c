/* All-reduce between processes, through whole engines: NCCL's check on "cuda". */
#include "rig.h"

static mw_device device;

typedef struct fixture {
    rig *mesh;
    mw_scope *scope;
} fixture;

static int start(void **state, const char *shape, const char *hosts) {
    static fixture f;
    f.mesh = rig_create(shape, hosts, device);
    f.scope = mw_scope_create(rig_get_engines(f.mesh));
    *state = &f;
    return 0;
}

static int start_two(void **state) {
    return start(state, "gpu=2", "00");
}

static int start_four(void **state) {
    return start(state, "host=2,gpu=2", "0011");
}

static int stop(void **state) {
    fixture *f = *state;
    mw_scope_destroy(f->scope);
    rig_destroy(f->mesh);
    return 0;
}

static double item(const mw_tensor *tensor, const char *at) {
    double value;
    SUCCEEDS(mw_tensor_item(tensor, at, &value, &err));
    return value;
}

/* A tensor of one element, which is values[rank]. */
static mw_tensor *deal(mw_scope *s, const int64_t *values, int64_t ranks) {
    return mw_put_shards(s, (&(mw_array){MW_INT64, 2, {ranks, 1}, values}));
}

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

int main(int argc, char **argv) {
    device = rig_choose_device(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(every_reduction_reaches_every_rank, start_two, stop),
        cmocka_unit_test_setup_teardown(a_large_strided_tensor_is_summed_to_the_same_bits,
                                        start_two, stop),
        cmocka_unit_test_setup_teardown(many_collectives_run_without_a_fetch, start_two, stop),
        cmocka_unit_test_setup_teardown(poison_spreads_to_the_other_rank_and_harms_nothing_else,
                                        start_two, stop),
        cmocka_unit_test_setup_teardown(a_dead_rank_fails_the_collective, start_two, stop),
        cmocka_unit_test_setup_teardown(groups_follow_the_named_dimensions, start_four, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
