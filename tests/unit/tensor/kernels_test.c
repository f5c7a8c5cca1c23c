/* The shared arithmetic, where the CPU backend's own use of it does not reach. */
#include "gpu/cpu/cpu.h"
#include "gpu/kernels/lines.h"
#include "rig.h"

#include <string.h>

static void the_table_is_sorted_and_its_rows_fit_the_plans(void **state) {
    (void)state;
    for (const mw_op *op = mw_ops; op < mw_ops + mw_op_count; op++) {
        assert_true(op == mw_ops || strcmp(op[-1].name, op->name) < 0);
        assert_true(op->results == 0 || (op->results == 1 && op->infer && !op->mutated));
        assert_true(!op->results || !op->inputs[MW_PLAN_OPERANDS - 1]);
        assert_true(!op->mutated || op->mutated & 1);
    }
}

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
    mw_elements e = {.data = {values}, .scalars = {3, 2}, .draw = {.seed = 1}};
    double moments[3] = {0};
    for (int64_t i = 0; i < COUNT; i++) {
        mw_normal_element(&e, (mw_place){{i}});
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
    int64_t copies[4];
    mw_elements truncate = {.data = {integers, reals}, .to = MW_INT64, .from = MW_FLOAT32};
    mw_elements copy = {.data = {copies, integers}, .to = MW_INT64, .from = MW_INT64};
    for (int64_t i = 0; i < 4; i++) {
        mw_convert_element(&truncate, (mw_place){{i, i}});
        mw_convert_element(&copy, (mw_place){{i, i}});
    }
    assert_memory_equal(copies, ((int64_t[]){0, INT64_MAX, INT64_MIN, -2}), sizeof copies);
}

enum {
    ROWS = 3,
    COLUMNS = 45
};

/* What a GPU's block does with a line, one thread after another. */
static void run_as_team(const mw_lines *plan, int64_t line, int64_t team) {
    mw_peak peak = {-INFINITY, INT64_MAX};
    double sum_exp = 0;
    for (int64_t member = team; member-- > 0;) {
        mw_line_share share = mw_share_of_line(plan, line, member, team);
        peak = mw_peak_merge(mw_share_peak(&share), peak);
    }
    assert_int_equal(peak.index, (6 - line * COLUMNS % 7 + 7) % 7);
    for (int64_t member = 0; member < team; member++) {
        mw_line_share share = mw_share_of_line(plan, line, member, team);
        sum_exp = mw_sum_merge(sum_exp, mw_share_sum_exp(&share, peak.value));
    }
    for (int64_t member = 0; member < team; member++) {
        mw_line_share share = mw_share_of_line(plan, line, member, team);
        mw_log_softmax_finish(&share, mw_softmax_of(peak.value, sum_exp));
    }
}

static void a_team_of_any_size_gets_what_one_thread_does(void **state) {
    (void)state;
    float input[ROWS * COLUMNS];
    float alone[ROWS * COLUMNS];
    mw_layout layout;
    for (int i = 0; i < ROWS * COLUMNS; i++)
        input[i] = (float)(i % 7);
    SUCCEEDS(mw_layout_init(&layout, MW_FLOAT32, 2, (int64_t[]){ROWS, COLUMNS}, &err));
    mw_launch launch = {.operands = {{alone, &layout}, {input, &layout}},
                        .operand_count = 2,
                        .ints = (int64_t[]){1},
                        .int_count = 1};
    SUCCEEDS(mw_backend_find_kernel(&mw_cpu_backend, "log_softmax")(&launch, &err));
    for (int64_t team = 2; team <= 256; team *= 2) {
        float together[ROWS * COLUMNS] = {0};
        mw_lines plan;
        mw_plan_along_dim(&launch, &plan);
        plan.elements.data[0] = together;
        for (int64_t line = 0; line < ROWS; line++)
            run_as_team(&plan, line, team);
        for (int i = 0; i < ROWS * COLUMNS; i++)
            assert_true(fabsf(together[i] - alone[i]) < 1e-5F);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_is_sorted_and_its_rows_fit_the_plans),
        cmocka_unit_test(philox_gives_its_published_vectors),
        cmocka_unit_test(normal_draws_have_the_right_moments),
        cmocka_unit_test(conversions_are_defined_at_the_extremes),
        cmocka_unit_test(a_team_of_any_size_gets_what_one_thread_does),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
