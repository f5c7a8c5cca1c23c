/* Which division the planner takes, and that it remembers. */
#include "api/ops/sharding/planner.h"
#include "tests/expect.h"

static mw_planner planner;
static mw_shape mesh;

static mw_symbol matrix(int64_t rows, int64_t columns, const char *placements) {
    mw_symbol symbol = {.is_sharded = true};
    mw_wish wish;
    SUCCEEDS(mw_layout_init(&symbol.layout, MW_FLOAT32, 2, (int64_t[]){rows, columns}, &err));
    SUCCEEDS(mw_wish_parse(&wish, &mesh, placements, &err));
    SUCCEEDS(mw_wish_apply(&wish, &symbol.layout, &symbol.placements, &err));
    return symbol;
}

static const char *multiply(mw_symbol left, mw_symbol right) {
    static char text[MW_PLACEMENTS_TEXT_MAX];
    mw_op_args args = {mw_op_named("matmul"), (mw_symbol *[]){&left, &right}, 2, .mesh = &mesh,
                       .result_count = 1};
    mw_sharding_plan plan = {0};
    mw_layout result;
    SUCCEEDS(mw_op_infer(&args, &result, &err));
    SUCCEEDS(mw_planner_choose(&planner, &args, &result, NULL, &plan, &err));
    return mw_placements_format(plan.result, &mesh, text);
}

static void the_smaller_operand_is_the_one_that_moves(void **state) {
    (void)state;
    assert_string_equal(multiply(matrix(8, 512, "tp=shard(0)"), matrix(512, 512, "tp=shard(1)")),
                        "tp=shard(1)");
    assert_string_equal(multiply(matrix(512, 512, "tp=shard(0)"), matrix(512, 8, "tp=shard(1)")),
                        "tp=shard(0)");
    assert_string_equal(multiply(matrix(8, 8, "dp=shard(0),tp=shard(1)"), matrix(8, 8, "")),
                        "dp=shard(0),tp=partial(sum)");
    assert_string_equal(multiply(matrix(8, 8, ""), matrix(8, 8, "")), "");
}

static void a_repeated_operation_is_looked_up(void **state) {
    (void)state;
    uint64_t before = planner.misses;
    for (int i = 0; i < 10; i++)
        assert_string_equal(multiply(matrix(6, 6, "dp=shard(0)"), matrix(6, 6, "")), "dp=shard(0)");
    assert_int_equal(planner.misses, before + 1);
    assert_string_equal(multiply(matrix(6, 6, "tp=shard(0)"), matrix(6, 6, "")), "tp=shard(0)");
    assert_int_equal(planner.misses, before + 2);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_smaller_operand_is_the_one_that_moves),
        cmocka_unit_test(a_repeated_operation_is_looked_up),
    };
    int failures = mw_shape_parse(&mesh, "dp=2,tp=4", NULL) != MW_OK ||
                   cmocka_run_group_tests(tests, NULL, NULL);
    mw_planner_clear(&planner);
    return failures != 0;
}
