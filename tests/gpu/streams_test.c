/* Streams, borrows, and the allocator that they share. */
#include "fixture.h"

/* The same as `x`, after a good while. */
static mw_tensor *late(mw_scope *s, mw_tensor *x) {
    mw_tensor *ones = mw_ones(s, MW_FLOAT32, 400, 400);
    return mw_add(s, x, mw_sub(s, mw_amax(s, mw_matmul(s, ones, ones)), 400));
}

static void a_borrow_orders_the_streams_at_both_ends(void **state) {
    fixture *f = *state;
    mw_scope *streams[] = {f->scope, scope_on(f, "", 1), scope_on(f, "", 2)};
    for (size_t i = 0; i < 9; i++) {
        mw_scope *lender = streams[i / 3];
        mw_scope *borrower = streams[i % 3];
        mw_tensor *x = late(lender, mw_full(lender, MW_FLOAT32, 1, 2));
        mw_tensor *borrowed = mw_borrow_mutably(borrower, x);
        mw_add_(borrower, borrowed, late(borrower, borrowed));
        mw_tensor_drop(borrowed);
        HOLDS(mw_mul(lender, x, 3), NULL, 6, 6);
    }
}

static void what_was_read_late_is_neither_written_nor_reused_early(void **state) {
    fixture *f = *state;
    mw_scope *s = f->scope;
    mw_scope *side = scope_on(f, "", 1);
    for (int dropped = 0; dropped < 2; dropped++) {
        mw_tensor *x = mw_full(s, MW_FLOAT32, 1, 2);
        mw_tensor *borrowed = mw_borrow(side, x);
        mw_tensor *seen = late(side, borrowed);
        mw_tensor_drop(borrowed);
        if (dropped)
            mw_tensor_drop(x);
        HOLDS(dropped ? mw_full(s, MW_FLOAT32, 9, 2) : mw_add_(s, x, 8), NULL, 9, 9);
        HOLDS(seen, NULL, 1, 1);
    }
}

static void a_borrow_covers_every_view(void **state) {
    fixture *f = *state;
    mw_scope *s = f->scope;
    mw_scope *side = scope_on(f, "", 1);
    mw_tensor *x = mw_ones(s, MW_FLOAT32, 2, 2);
    mw_tensor *view = mw_reshape(s, x, 4);
    mw_tensor *copy = mw_reshape(s, mw_t(s, x), 4);
    REFUSED(MW_WRONG_STREAM, "self is on stream 0, and the operation on stream 1",
            mw_relu(side, x));
    mw_tensor *borrowed = mw_borrow_mutably(side, mw_select(s, x, 0, 0));
    mw_tensor *part = mw_select(side, borrowed, 0, 1);
    REFUSED(MW_BORROWED, "self is borrowed mutably", mw_relu(s, view));
    REFUSED(MW_BORROWED, "is borrowed mutably", mw_borrow(side, x));
    REFUSED(MW_BORROWED, "is a borrow itself", mw_borrow(s, borrowed));
    FAILS(MW_BORROWED, "is borrowed mutably",
          mw_tensor_item(mw_alias(s, x), NULL, &(double){0}, &err));
    HOLDS(mw_add_(s, copy, 1), NULL, 2, 2, 2, 2);
    HOLDS(mw_add_(side, part, 4), NULL, 5);
    mw_tensor_drop(borrowed);
    REFUSED(MW_TENSOR_DROPPED, "a borrow that has ended", mw_relu(side, part));
    HOLDS(view, NULL, 1, 5, 1, 1);

    mw_tensor *shared = mw_borrow(side, x);
    HOLDS(mw_sum(s, view), NULL, 8);
    HOLDS(mw_sum(side, mw_borrow(side, view)), NULL, 8);
    REFUSED(MW_BORROWED, "is a shared borrow", mw_add_(side, shared, 1));
    REFUSED(MW_BORROWED, "cannot be written", mw_add_(s, view, 1));
    SPOILT(MW_BORROWED, "streams_test.c:", x, NULL);
    REFUSED(MW_INVALID_ARGUMENT, "from 0 to 14", mw_scalar(scope_on(f, "", 15), 1));
}

static void collectives_of_two_streams_do_not_mix(void **state) {
    fixture *f = *state;
    mw_scope *streams[] = {f->scope, scope_on(f, "", 1), scope_on(f, "", 2)};
    mw_tensor *totals[3];
    for (int i = 0; i < 3; i++)
        totals[i] = mw_zeros(streams[i], MW_FLOAT32, 20000);
    for (int i = 0; i < 150; i++) {
        mw_scope *s = mw_scope_create_like(streams[i % 3]);
        mw_tensor *own = mw_expand(s, mw_mul(s, mw_rank(s, NULL), (double)(i % 3 + 1)), 20000);
        mw_add_(s, totals[i % 3], mw_all_reduce(s, own, MW_SUM, i % 2 ? "host" : NULL));
        mw_scope_destroy(s);
    }
    for (int i = 0; i < 3; i++)
        HOLDS(mw_amin(streams[i], totals[i]), "host=1,gpu=1", 25 * (6 + 4) * (i + 1));
}

static void late_poison_crosses_streams_and_ranks(void **state) {
    fixture *f = *state;
    mw_scope *s = f->scope;
    mw_scope *side = scope_on(f, "", 1);
    mw_tensor *table = late(side, mw_ones(side, MW_FLOAT32, 3));
    mw_tensor *picked = mw_index_select(side, table, 0, deal(side, (int64_t[]){0, 3}, 2));
    mw_tensor *sum = mw_borrow(s, mw_all_reduce(side, picked, MW_SUM, NULL));
    SPOILT(MW_INVALID_ARGUMENT, "index_select at gpu=1: the index 3", mw_relu(s, sum), "gpu=0");
    HOLDS(mw_all_reduce(side, table, MW_SUM, NULL), "gpu=1", 2, 2, 2);
}

static double statistic(mw_scope *s, int64_t which) {
    mw_scope *inner = mw_scope_create_like(s);
    double value = item(mw_select(inner, mw_memory_stats(inner), 0, which), NULL);
    mw_scope_destroy(inner);
    return value;
}

static void the_statistics_follow_the_blocks(void **state) {
    mw_scope *s = ((fixture *)*state)->scope;
    const double megabyte = 1 << 20;
    mw_tensor *x = mw_zeros(s, MW_UINT8, 1 << 20);
    assert_true(statistic(s, MW_MEMORY_USED) == megabyte);
    mw_tensor_drop(x);
    assert_true(statistic(s, MW_MEMORY_USED) == 0 && statistic(s, MW_MEMORY_PEAK) >= megabyte);
    assert_true(statistic(s, MW_MEMORY_CACHED) >= megabyte);
    double allocations = statistic(s, MW_MEMORY_ALLOCATIONS);
    mw_tensor_drop(mw_zeros(s, MW_UINT8, 1 << 20));
    assert_true(statistic(s, MW_MEMORY_ALLOCATIONS) == allocations);
    mw_reset_peak_memory_stats(s);
    mw_empty_cache(s);
    assert_true(statistic(s, MW_MEMORY_CACHED) == 0 && statistic(s, MW_MEMORY_PEAK) < megabyte);
}

int check_streams(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_borrow_orders_the_streams_at_both_ends, start_one, stop),
        cmocka_unit_test_setup_teardown(what_was_read_late_is_neither_written_nor_reused_early,
                                        start_one, stop),
        cmocka_unit_test_setup_teardown(a_borrow_covers_every_view, start_one, stop),
        cmocka_unit_test_setup_teardown(collectives_of_two_streams_do_not_mix, start_four, stop),
        cmocka_unit_test_setup_teardown(late_poison_crosses_streams_and_ranks, start_two, stop),
        cmocka_unit_test_setup_teardown(the_statistics_follow_the_blocks, start_one, stop),
    };
    return cmocka_run_group_tests_name("streams", tests, NULL, NULL);
}
