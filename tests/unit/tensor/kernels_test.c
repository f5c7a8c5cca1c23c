/* The shared arithmetic, where the CPU backend's own use of it does not reach. */
#include "gpu/cpu/cpu.h"
#include "gpu/kernels/indexing.h"
#include "gpu/kernels/series.h"
#include "gpu/kernels/tally.h"
#include "rig.h"

#include <string.h>

static void philox_gives_its_published_vectors(void **state) {
    (void)state;
    static const struct {
        mw_philox_words counter;
        uint64_t key;
        mw_philox_words expected;
    } vectors[] = {
        {{0, 0, 0, 0}, 0, {0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}},
        {{~0U, ~0U, ~0U, ~0U}, UINT64_MAX, {0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}},
        {{0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344},
         0x299f31d0a4093822,
         {0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}},
    };
    for (size_t i = 0; i < sizeof vectors / sizeof *vectors; i++) {
        mw_philox_words got = mw_philox(vectors[i].counter, vectors[i].key);
        assert_memory_equal(&got, &vectors[i].expected, sizeof got);
    }
}

static void normal_draws_have_the_right_moments(void **state) {
    (void)state;
    enum {
        COUNT = 200000
    };
    static float values[COUNT];
    mw_series series = {values, .first.f64 = 3, .second.f64 = 2, .draw.seed = 1};
    double moments[3] = {0};
    for (int64_t i = 0; i < COUNT; i++) {
        mw_normal_element(&series, MW_FLOAT32, i);
        double z = (values[i] - 3.0) / 2;
        moments[0] += z / COUNT;
        moments[1] += z * z / COUNT;
        moments[2] += z * z * z * z / COUNT;
    }
    assert_true(fabs(moments[0]) < 0.01 && fabs(moments[1] - 1) < 0.02);
    assert_true(fabs(moments[2] - 3) < 0.1);
}

static void conversions_are_defined_at_the_extremes(void **state) {
    (void)state;
    float reals[] = {NAN, INFINITY, -1e30F, -2.9F};
    int64_t integers[4];
    for (int64_t i = 0; i < 4; i++)
        mw_store_f32(integers, MW_INT64, i, reals[i]);
    assert_memory_equal(integers, ((int64_t[]){0, INT64_MAX, INT64_MIN, -2}), sizeof integers);
}

static mw_symbol tensor_of(mw_dtype dtype, int64_t rows, int64_t columns) {
    mw_symbol symbol = {0};
    SUCCEEDS(mw_layout_init(&symbol.layout, dtype, 2, (int64_t[]){rows, columns}, &err));
    return symbol;
}

/* What a GPU's block does for topk, one thread after another. */
static void shares_of_a_line_yield_its_elements_in_order(void **state) {
    (void)state;
    enum {
        COUNT = 9,
        TEAM = 4
    };
    float input[COUNT] = {3, NAN, -0.0F, 3, 7, 0, -INFINITY, 3, 1};
    static const int64_t expected[COUNT] = {1, 4, 0, 3, 7, 8, 2, 5, 6};
    mw_symbol symbol = tensor_of(MW_FLOAT32, 1, COUNT);
    mw_tally offers[TEAM];
    mw_place start = {{0}};
    mw_lines plan;
    mw_plan_topk(&(mw_launch){.operands = (mw_operand[]){{input, &symbol}, {input, &symbol}},
                              .operand_count = 2,
                              .ints = (int64_t[]){1, COUNT}},
                 &plan);
    for (int member = 0; member < TEAM; member++)
        offers[member] = mw_tally_share(&plan, MW_TALLY_GREATEST, start, member, TEAM);
    for (int place = 0; place < COUNT; place++) {
        mw_tally best = mw_tally_start();
        for (int member = TEAM; member-- > 0;)
            best = mw_tally_merge(MW_TALLY_GREATEST, best, offers[member]);
        assert_int_equal(best.index, expected[place]);
        int64_t winner = best.index % TEAM;
        offers[winner] = mw_tally_runner_up(&plan, MW_TALLY_GREATEST, start, winner, TEAM, best);
    }
}

static void the_parts_of_a_scatter_add_up_to_the_whole(void **state) {
    (void)state;
    float zeros[5] = {0};
    float sums[5];
    float source[] = {1, 2, 4, 8, 16, 32};
    int64_t indices[] = {4, 0, 4, 3, 1, 0};
    mw_symbol symbols[] = {tensor_of(MW_FLOAT32, 1, 5), tensor_of(MW_INT64, 1, 6),
                           tensor_of(MW_FLOAT32, 1, 6)};
    mw_operand operands[] = {
        {sums, symbols}, {zeros, symbols}, {indices, &symbols[1]}, {source, &symbols[2]}};
    mw_launch launch = {.operands = operands, .operand_count = 4, .ints = (int64_t[]){1}};
    for (int64_t parts = 1; parts <= 8; parts *= 2) {
        mw_lines plan;
        SUCCEEDS(mw_plan_scatter(&launch, mw_cpu_copy, &plan, &err));
        for (int64_t part = 0; part < parts; part++)
            mw_scatter_line(&plan, 0, part, parts);
        assert_memory_equal(sums, ((float[]){34, 16, 0, 8, 5}), sizeof sums);
    }
}

static bool can_pack(mw_symbol input, size_t offset) {
    static _Alignas(16) float room[64];
    mw_symbol result =
        tensor_of(MW_FLOAT32, 2, input.layout.sizes[1] == 1 ? 8 : input.layout.sizes[1]);
    mw_map plan;
    mw_plan_map(&(mw_launch){.operands = (mw_operand[]){{room, &result}, {room + offset, &input}},
                             .operand_count = 2,
                             .dtype = MW_FLOAT32},
                &plan);
    return mw_map_can_pack(&plan, 4);
}

static void only_aligned_rows_are_packed(void **state) {
    (void)state;
    mw_symbol padded = tensor_of(MW_FLOAT32, 2, 8);
    assert_true(can_pack(padded, 0) && !can_pack(padded, 1));
    padded.layout.strides[0] = 9;
    assert_false(can_pack(padded, 0));
    assert_true(can_pack(tensor_of(MW_BFLOAT16, 1, 8), 2));
    assert_true(can_pack(tensor_of(MW_INT64, 2, 1), 0));
    assert_false(can_pack(tensor_of(MW_INT64, 2, 8), 0));
    assert_false(can_pack(tensor_of(MW_FLOAT32, 1, 6), 0));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(philox_gives_its_published_vectors),
        cmocka_unit_test(normal_draws_have_the_right_moments),
        cmocka_unit_test(conversions_are_defined_at_the_extremes),
        cmocka_unit_test(shares_of_a_line_yield_its_elements_in_order),
        cmocka_unit_test(the_parts_of_a_scatter_add_up_to_the_whole),
        cmocka_unit_test(only_aligned_rows_are_packed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
