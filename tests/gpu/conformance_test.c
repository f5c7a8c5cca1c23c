/* Every row of the operation table, on one backend, against a float64 reference. A row without a
 * case fails here, and one without a kernel keeps the engine from starting. */
#include "api/ops/op.h"
#include "reference.h"

#include <stdlib.h>
#include <string.h>

enum {
    TRIALS = 80
};

static rig *mesh;
static uint64_t seed;
static trial current; /* outlives a failure, so that its teardown can free it */

static const conformance_case *find_case(const char *op) {
    const conformance_case *const lists[] = {element_cases, shape_cases, line_cases};
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++)
        for (const conformance_case *found = lists[i]; found->op; found++)
            if (strcmp(found->op, op) == 0)
                return found;
    return NULL;
}

static void operation_matches_its_reference(void **state) {
    const mw_op *op = *state;
    const conformance_case *check = find_case(op->name);
    if (!check)
        FAIL_TEST("%s has no case", op->name);
    current = (trial){.op = op->name, .random = {op - mw_ops, seed, seed >> 16}};
    for (; current.number < TRIALS; current.number++) {
        current.scope = mw_scope_create(rig_get_engines(mesh));
        current.specials = current.number % 4 == 3;
        check->run(&current);
        SUCCEEDS(mw_scope_check(current.scope, &err));
        trial_clear(&current);
    }
}

static int clear_trial(void **state) {
    (void)state;
    trial_clear(&current);
    return 0;
}

int main(int argc, char **argv) {
    mesh = rig_create("", "0", rig_choose_device(argc, argv));
    seed = rig_choose_seed();
    struct CMUnitTest *tests = calloc(mw_op_count, sizeof *tests);
    REQUIRE(tests);
    for (size_t row = 0; row < mw_op_count; row++)
        tests[row] = (struct CMUnitTest){.name = mw_ops[row].name,
                                         .test_func = operation_matches_its_reference,
                                         .teardown_func = clear_trial,
                                         .initial_state = (void *)&mw_ops[row]};
    int failed = _cmocka_run_group_tests("conformance", tests, mw_op_count, NULL, NULL);
    free(tests);
    rig_destroy(mesh);
    return failed != 0;
}
