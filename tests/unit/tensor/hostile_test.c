/* Programs that no SDK would send. Under AddressSanitizer these show that a layout never leaves its
 * storage. */
#include "gpu/cpu/cpu.h"
#include "program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    IDS = 8,
    BLOCK_MAX = 1 << 16
};

static unsigned short random_state[3];

static void *allocate(void *device, size_t size) {
    return size <= BLOCK_MAX ? mw_cpu_backend.allocate(device, size) : NULL;
}

static mw_outcome submit(void *state, const mw_collective *collective, mw_error *err) {
    (void)state;
    (void)collective;
    mw_error_set(err, MW_COLLECTIVE_FAILED, "there is nobody else");
    return MW_OUTCOME_FAILED;
}

static int start(void **state) {
    static mw_backend backend;
    static mw_collectives collectives;
    backend = mw_cpu_backend;
    backend.allocate = allocate;
    collectives = mw_host_collectives;
    collectives.submit = submit;
    *state = create_engine(&backend, &collectives);
    return 0;
}

static int stop(void **state) {
    mw_engine_destroy(*state);
    return 0;
}

static size_t below(size_t limit) {
    return (size_t)nrand48(random_state) % limit;
}

static void expect_working(mw_engine *engine) {
    double sum;
    RUN(engine, "full", OUT(1), INTS(MW_FLOAT32, 4), VALUE(2));
    SUCCEEDS(fetch_sum(engine, 1, &sum, &err));
    assert_true(sum == 8);
}

static void each_malformed_instruction_says_what_is_wrong(void **state) {
    const struct {
        Pb__Instruction instruction;
        mw_status code;
        const char *text;
    } cases[] = {
        {{.op = "conjure", OUT(2)}, MW_NOT_FOUND, "conjure at gpu=0: there is no such operation"},
        {{.op = "relu", IN(1, 1, 1, 1, 1, 1), OUT(2)}, MW_INVALID_ARGUMENT, "1 tensors, not 6"},
        {{.op = "relu", IN(1), OUT(2, 3)}, MW_INVALID_ARGUMENT, "1 results, not 2"},
        {{.op = "relu", IN(1), OUT(UINT64_MAX)}, MW_INVALID_ARGUMENT, "below 2^48"},
        {{.op = "full", OUT(2), VALUE(0)}, MW_INVALID_ARGUMENT, "at least 1 integers, not 0"},
        {{.op = "full", OUT(2), INTS(MW_FLOAT16), VALUE(1e5)}, MW_INVALID_ARGUMENT, "in float16"},
        {{.op = "add", IN(1, 0), OUT(2)}, MW_INVALID_ARGUMENT, "no scalar to stand for"},
        {{.op = "relu", VALUE(1), OUT(2)}, MW_INVALID_ARGUMENT, "must be a tensor, not a number"},
        {{.op = "add_", VALUE(1)}, MW_INVALID_ARGUMENT, "other is missing"},
        {{.op = "relu", IN(1), OUT(0)}, MW_INVALID_ARGUMENT, "above 0"},
        {{.op = "relu", IN(1), OUT(77), .out = true}, MW_TENSOR_DROPPED, "tensor 77"},
        {{.op = "chunk", IN(1), OUT(1), INTS(0, 1), .out = true}, MW_INVALID_ARGUMENT, "`out`"},
        {{.op = "grad", IN(1, 1, 1), OUT(2), INTS(9, 0, 0)}, MW_INVALID_ARGUMENT, "0 results"},
        {{.op = "full", OUT(2), INTS(INT64_MAX), VALUE(0)}, MW_WRONG_DTYPE, "is not a dtype"},
        {{.op = "full", OUT(2), INTS(MW_UINT8), VALUE(NAN)}, MW_INVALID_ARGUMENT, "does not fit"},
        {{.op = "full", OUT(2), INTS(1, 1L << 32, 0, 1L << 32), VALUE(0)}, MW_TOO_LARGE, "2^48"},
        {{.op = "full", OUT(2), INTS(1, 1L << 48), VALUE(0)}, MW_NO_MEMORY, "asked for"},
        {{.op = "view", IN(1), OUT(2), INTS(1, 1, 1, 1, 1, 1, 1, 1, 4)}, MW_WRONG_SHAPE, "most 8"},
        {{.op = "put", IN(1), INTS(4), .data = {4, (uint8_t[4]){0}}}, MW_WRONG_SHAPE, "element 4"},
        {{.op = "all_reduce", IN(1), OUT(2), INTS(MW_SUM), .over = "x"},
         MW_INVALID_ARGUMENT,
         "label"},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        expect_working(*state);
        run_instruction(*state, 0, &cases[i].instruction);
        FAILS(cases[i].code, cases[i].text, mw_engine_sync(*state, 0, &err));
    }
}

static void damaged_bytes_are_an_error_and_no_more(void **state) {
    mw_engine_run(*state, (mw_bytes){(const uint8_t *)"\x12\x7f", 2});
    FAILS(MW_INVALID_ARGUMENT, "malformed or cut short", mw_engine_sync(*state, 0, &err));
    for (int round = 0; round < 20000; round++) {
        mw_vector bytes = {0};
        encode_program(&bytes, 0,
                       &(Pb__Instruction){.op = "full", OUT(1), INTS(1, 3, 3), VALUE(1)});
        encode_program(&bytes, 0,
                       &(Pb__Instruction){.op = "sum", IN(1), OUT(2), INTS(0, 1), DROPS(2)});
        bytes.data[below(bytes.size)] = (uint8_t)below(256);
        mw_engine_run(*state, (mw_bytes){bytes.data, bytes.size - (below(4) ? 0 : below(9))});
        mw_vector_clear(&bytes);
    }
    expect_working(*state);
}

static int64_t draw_attribute(void) {
    static const int64_t odd[] = {INT64_MIN, INT64_MAX, -100, MW_INT64, MW_UINT8, MW_BOOL8,
                                  1L << 40,  INT32_MAX, 70,   -2,       -1};
    return below(5) ? (int64_t)below(4) : odd[below(sizeof odd / sizeof *odd)];
}

static size_t mostly(size_t count, size_t room) {
    return below(50) ? count : below(room + 1);
}

static Pb__Scalar draw_scalar(double real) {
    Pb__Scalar scalar = PB__SCALAR__INIT;
    scalar.kind_case = (Pb__Scalar__KindCase)below(4);
    if (scalar.kind_case == PB__SCALAR__KIND_REAL)
        scalar.real = real;
    else
        scalar.integer = draw_attribute();
    return scalar;
}

/* The counts are mostly right, so that the values get past them. */
static void run_at_random(mw_engine *engine, const mw_op *op, uint64_t result) {
    static const double reals[] = {0, 0.5, 0.5, 1, 2, -1, 1e300, NAN, -INFINITY};
    uint64_t inputs[MW_OP_INPUTS_MAX + 1];
    Pb__Scalar scalars[5];
    int64_t ints[14];
    double floats[5];
    char name[64];
    bool in_place = op->in_place && !below(4);
    snprintf(name, sizeof name, "%s%s", op->name, in_place ? "_" : "");
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++)
        inputs[i] = below(IDS + 1);
    for (size_t i = 0; i < 5; i++) {
        floats[i] = reals[below(9)];
        scalars[i] = draw_scalar(reals[below(9)]);
    }
    for (size_t i = 0; i < sizeof ints / sizeof *ints; i++)
        ints[i] = op->int_count > 4 && below(4) ? 1 : draw_attribute();
    RUN(engine, name, .inputs = inputs,
        .n_inputs = mostly(op->tensors ? below(5) : op->input_count, MW_OP_INPUTS_MAX + 1),
        .results = (uint64_t[]){result, 1 + below(IDS)},
        .n_results = mostly(in_place ? 0 : op->results, 2), .ints = ints,
        .n_ints = mostly(op->int_count, 10) + (op->list ? below(4) : 0), .floats = floats,
        .n_floats = mostly(op->float_count, 5), .n_scalars = 3,
        .scalars = (Pb__Scalar *[]){&scalars[0], &scalars[1], &scalars[2]}, .out = !below(8),
        .no_grad = !below(8), .data = {op->takes_data ? below(3) * 8 : 0, (uint8_t *)ints});
    /* As its own gradient, a result fits. */
    if (!below(4))
        RUN(engine, "grad", IN(result, result, inputs[0]), OUT(IDS + 1), INTS(1, below(2), 0));
}

static void random_instructions_run_or_become_poison(void **state) {
    int successes = 0;
    size_t rows;
    const mw_op *table = mw_op_table(&rows);
    for (int round = 0; round < 150000; round++) {
        uint64_t id = 1 + below(IDS);
        double sum;
        run_at_random(*state, &table[below(rows)], id);
        if (fetch_sum(*state, id, &sum, NULL) == MW_OK)
            successes++;
        else
            RUN(*state, "full", OUT(id), VALUE(1), .n_ints = 1 + below(5),
                .ints = (int64_t[]){below(2) ? MW_FLOAT32 : 1 + below(8), 3, below(4), 2, 3});
        if (!below(8))
            RUN(*state, "requires_grad_", IN(id), INTS(1));
    }
    assert_true(successes > 15000);
    expect_working(*state);
}

/* An expanded view can be larger than any memory, and fetching it must then fail and no more. */
MW_API const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1";
}

int main(void) {
    uint64_t seed = rig_choose_seed();
    random_state[1] = (unsigned short)seed;
    random_state[2] = (unsigned short)(seed >> 16);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_malformed_instruction_says_what_is_wrong, start, stop),
        cmocka_unit_test_setup_teardown(damaged_bytes_are_an_error_and_no_more, start, stop),
        cmocka_unit_test_setup_teardown(random_instructions_run_or_become_poison, start, stop),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
