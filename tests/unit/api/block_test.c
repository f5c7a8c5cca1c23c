#include "api/block.h"
#include "tests/expect.h"

enum {
    DIMS = 3
};

static int64_t place_of(const int64_t *sizes, const mw_block *block, int64_t element) {
    int64_t place = 0, step = 1;
    for (size_t dim = DIMS; dim-- > 0; step *= sizes[dim]) {
        REQUIRE(block->starts[dim] + block->sizes[dim] <= sizes[dim]);
        place += (block->starts[dim] + element % block->sizes[dim]) * step;
        element /= block->sizes[dim];
    }
    return place;
}

static void check_range(const int64_t *sizes, int64_t first, int64_t end) {
    for (int blocks = 1; first < end; blocks++) {
        mw_block block;
        int64_t held = mw_block_cut(DIMS, sizes, first, end - first, &block);
        REQUIRE(blocks <= 2 * DIMS && held > 0 && held <= end - first);
        REQUIRE(held == mw_count_elements(DIMS, block.sizes));
        for (int64_t i = 0; i < held; i++)
            REQUIRE(place_of(sizes, &block, i) == first++);
    }
}

static void every_range_is_a_few_blocks_in_order(void **state) {
    (void)state;
    for (int shape = 0; shape < 4 * 4 * 4; shape++) {
        int64_t sizes[] = {1 + shape % 4, 1 + shape / 4 % 4, 1 + shape / 16};
        for (int64_t end = 1; end <= mw_count_elements(DIMS, sizes); end++)
            for (int64_t first = 0; first < end; first++)
                check_range(sizes, first, end);
    }
    assert_int_equal(mw_block_cut(0, NULL, 0, 1, &(mw_block){0}), 1);
}

static void a_range_must_be_within_its_shard(void **state) {
    (void)state;
    int64_t count = -1;
    SUCCEEDS(mw_range_check(10, 3, &count, &err));
    assert_int_equal(count, 7);
    SUCCEEDS(mw_range_check(10, 10, &(int64_t){0}, &err));
    FAILS(MW_INVALID_ARGUMENT, "element -1", mw_range_check(10, -1, &count, &err));
    FAILS(MW_INVALID_ARGUMENT, "element 11", mw_range_check(10, 11, &(int64_t){-1}, &err));
    FAILS(MW_INVALID_ARGUMENT, "-2 elements", mw_range_check(10, 0, &(int64_t){-2}, &err));
    FAILS(MW_INVALID_ARGUMENT, "from 4 on", mw_range_check(10, 4, &(int64_t){INT64_MAX}, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_range_is_a_few_blocks_in_order),
        cmocka_unit_test(a_range_must_be_within_its_shard),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
