/* The engine on a pretended device: the CPU's kernels, with memory that is counted, work that ends
 * late, and collectives that do as the test says. */
#include "gpu/collective/combine.h"
#include "gpu/cpu/cpu.h"
#include "program.h"

#include <stdio.h>
#include <string.h>

static struct pretence {
    size_t memory, memory_limit, allocations;
    int busy_polls; /* the device is busy for this many more */
    bool faulted;
    bool peer_dead;
    int joins, losses, orders;
    mw_error joined_with;
    char log[64]; /* of the first collectives: each one's reduction and elements */
} device;

static void *allocate(void *self, size_t size) {
    if (device.memory + size > device.memory_limit)
        return NULL;
    device.memory += size;
    device.allocations++;
    return mw_cpu_backend.allocate(self, size);
}

static void release(void *self, void *memory, size_t size) {
    device.memory -= size;
    mw_cpu_backend.release(self, memory, size);
}

static mw_status poll_device(void *self, bool *idle, mw_error *err) {
    (void)self;
    *idle = device.busy_polls == 0;
    device.busy_polls -= device.busy_polls > 0;
    return device.faulted ? MW_FAIL(err, MW_DEVICE_FAULT, "an illegal address") : MW_OK;
}

static mw_outcome submit(void *self, const mw_collective *collective, mw_error *err) {
    (void)self;
    (void)err;
    device.joins++;
    if (collective->poison) {
        device.joined_with = *collective->poison;
        return MW_OUTCOME_POISONED;
    }
    size_t logged = strlen(device.log);
    snprintf(device.log + logged, sizeof device.log - logged, "%s%d ",
             mw_reduction_name(collective->reduction), (int)mw_layout_count(collective->layout));
    memmove(collective->output, collective->input, mw_layout_bytes(collective->layout));
    device.busy_polls = 3;
    return MW_OUTCOME_IN_FLIGHT;
}

static mw_status land(void *self, const mw_error *fault, mw_error *err) {
    (void)self;
    bool lost = fault || device.peer_dead;
    device.losses += lost;
    device.peer_dead = false;
    return lost ? MW_FAIL(err, MW_COLLECTIVE_FAILED, "rank 1 died") : MW_OK;
}

static mw_status order(void *first, void *then, mw_error *err) {
    (void)err;
    assert_ptr_not_equal(first, then);
    device.orders++;
    return MW_OK;
}

static mw_backend backend;
static mw_collectives collectives;

static int start(void **state) {
    device = (struct pretence){.memory_limit = 1 << 30};
    backend = mw_cpu_backend;
    backend.host_memory = false;
    backend.allocate = allocate;
    backend.release = release;
    backend.poll = poll_device;
    backend.order = order;
    collectives =
        (mw_collectives){mw_host_collectives.create, mw_host_collectives.destroy, submit, land};
    *state = create_engine(&backend, &collectives);
    RUN(*state, "full", OUT(1), INTS(MW_FLOAT32, 2, 3), VALUE(1));
    return 0;
}

static int stop(void **state) {
    mw_engine_destroy(*state);
    return device.memory != 0;
}

static double sum_of(mw_engine *engine, uint64_t number) {
    double sum;
    SUCCEEDS(fetch_sum(engine, number, &sum, &err));
    return sum;
}

#define POISONED(engine, number, code, text)                                                       \
    FAILS(code, text, fetch_sum(engine, number, &(double){0}, &err))

static void poison_keeps_the_first_error_and_its_line(void **state) {
    mw_engine *e = *state;
    RUN_AT(e, 0, 10, "matmul", IN(1, 1), OUT(2));
    RUN_AT(e, 0, 11, "relu", IN(99), OUT(3));
    RUN_AT(e, 0, 12, "add", IN(3, 2), OUT(4));
    POISONED(e, 3, MW_TENSOR_DROPPED, "job.py:11: relu at gpu=0: tensor 99");
    POISONED(e, 4, MW_WRONG_SHAPE,
             "job.py:10: matmul at gpu=0: the inner sizes 3 and 2 differ; "
             "self is float32[2,3], other is float32[2,3]");
    assert_true(sum_of(e, 1) == 6);
    FAILS(MW_WRONG_SHAPE, "job.py:10", mw_engine_sync(e, 0, &err));
    SUCCEEDS(mw_engine_sync(e, 0, &err));
}

static void a_failure_in_place_poisons_every_view(void **state) {
    mw_engine *e = *state;
    RUN(e, "transpose", IN(1), OUT(2), INTS(0, 1));
    RUN(e, "slice", IN(1), OUT(3), INTS(5, 0, 1, 1));
    RUN(e, "clone", IN(1), OUT(4));
    assert_true(sum_of(e, 2) == 6);
    RUN(e, "add_", IN(2, 3));
    POISONED(e, 1, MW_WRONG_SHAPE, "slice at gpu=0: dimension 5");
    assert_true(sum_of(e, 4) == 6);
}

static void a_bad_index_poisons_just_what_depends_on_it(void **state) {
    mw_engine *e = *state;
    RUN(e, "full", OUT(2), INTS(MW_INT64, 1), VALUE(1));
    RUN(e, "full", OUT(3), INTS(MW_INT64, 1), VALUE(2));
    RUN(e, "clone", IN(1), OUT(4));
    RUN_AT(e, 0, 20, "index_select", IN(1, 3), OUT(5), INTS(0));
    RUN(e, "add_", IN(4, 5));
    RUN(e, "matmul", IN(1, 1), OUT(6), DROPS(5));
    RUN(e, "add", IN(6, 4), OUT(7));
    for (uint64_t id = 100; id < 100 + 3 * MW_FAULTS; id++)
        RUN(e, "index_select", IN(1, 2), OUT(id), INTS(0));
    POISONED(e, 7, MW_INVALID_ARGUMENT, "job.py:20: index_select at gpu=0: the index 2");
    POISONED(e, 4, MW_INVALID_ARGUMENT, "out of range for the size 2");
    for (uint64_t id = 100; id < 100 + 3 * MW_FAULTS; id++)
        assert_true(sum_of(e, id) == 3);
}

static void an_overlapping_source_is_read_before_it_is_written(void **state) {
    mw_engine *e = *state;
    RUN(e, "view", IN(1), OUT(2), INTS(-1));
    RUN(e, "slice", IN(2), OUT(3), INTS(0, 0, 5, 1));
    RUN(e, "slice", IN(2), OUT(4), INTS(0, 1, 6, 1));
    RUN(e, "add_", IN(4, 3));
    assert_true(sum_of(e, 1) == 11);
    RUN(e, "select", IN(2), OUT(5), INTS(0, 0));
    RUN(e, "sgd_step_", IN(3, 4, 3, 5), INTS(0), FLOATS(1, 0));
    POISONED(e, 1, MW_INVALID_ARGUMENT, "velocity overlaps another");
}

static void a_view_outlives_its_base_and_freed_blocks_are_reused(void **state) {
    mw_engine *e = *state;
    RUN(e, "alias", IN(1), OUT(2));
    RUN(e, "relu", IN(2), OUT(3), DROPS(1));
    size_t allocations = device.allocations;
    for (uint64_t id = 4; id < 50; id++)
        RUN(e, "relu", IN(2), OUT(id), DROPS(id - 1));
    assert_int_equal(device.allocations, allocations);
    assert_true(sum_of(e, 49) == 6);
    POISONED(e, 1, MW_TENSOR_DROPPED, "tensor 1 was dropped");
}

static void the_cache_is_given_back_before_memory_runs_out(void **state) {
    mw_engine *e = *state;
    device.memory_limit = 100000;
    RUN(e, "full", OUT(2), INTS(MW_UINT8, 60000), VALUE(1));
    RUN(e, "full", OUT(3), INTS(MW_UINT8, 80000), VALUE(1), DROPS(2));
    RUN(e, "full", OUT(4), INTS(MW_UINT8, 30000), VALUE(1));
    assert_true(sum_of(e, 3) == 80000);
    POISONED(e, 4, MW_NO_MEMORY, "asked for 30000 bytes while tensors hold 82176");
}

static void a_failed_rank_joins_its_collective(void **state) {
    mw_engine *e = *state;
    RUN_AT(e, 0, 30, "all_reduce", IN(99), OUT(2), INTS(MW_SUM));
    assert_int_equal(device.joins, 1);
    assert_non_null(strstr(device.joined_with.message, "job.py:30"));
    RUN(e, "all_reduce", IN(1), OUT(3), INTS(77));
    assert_int_equal(device.joins, 2);
    assert_int_equal(device.joined_with.code, MW_INVALID_ARGUMENT);
}

static void a_collective_in_flight_is_lost_when_a_member_dies(void **state) {
    mw_engine *e = *state;
    RUN(e, "all_reduce", IN(1), OUT(2), INTS(MW_SUM));
    assert_true(sum_of(e, 2) == 6);
    device.peer_dead = true;
    RUN_AT(e, 0, 40, "all_reduce", IN(2), OUT(3), INTS(MW_SUM));
    RUN(e, "add_", IN(1, 3));
    assert_int_equal(device.losses, 0);
    POISONED(e, 1, MW_COLLECTIVE_FAILED, "job.py:40: all_reduce at gpu=0: rank 1 died");
    assert_int_equal(device.losses, 1);
    assert_true(sum_of(e, 2) == 6);
}

static void work_is_queued_behind_a_collective_without_waiting(void **state) {
    mw_engine *e = *state;
    RUN(e, "transpose", IN(1), OUT(9), INTS(0, 1));
    RUN(e, "all_reduce", IN(1), OUT(2), INTS(MW_SUM));
    RUN(e, "matmul", IN(2, 9), OUT(4));
    assert_int_equal(device.busy_polls, 3);
    assert_true(sum_of(e, 4) == 12);
}

#define BORROW(mutably)                                                                            \
    .control_case = PB__INSTRUCTION__CONTROL_BORROW, .borrow = &(Pb__Borrow) {                     \
        PROTOBUF_C_MESSAGE_INIT(&pb__borrow__descriptor), mutably                                  \
    }

static void a_block_is_not_reused_before_its_visitors_have_done(void **state) {
    mw_engine *e = *state;
    RUN(e, "", IN(1), OUT(2), .stream = 1, BORROW(false));
    RUN(e, "relu", IN(2), OUT(3), .stream = 1);
    RUN(e, "relu", IN(1), OUT(4), DROPS(2));
    assert_int_equal(device.orders, 1);
    RUN(e, "", DROPS(1));
    assert_int_equal(device.orders, 2);
    size_t allocations = device.allocations;
    RUN(e, "relu", IN(3), OUT(5), .stream = 1);
    assert_int_equal(device.allocations, allocations + 1);
    RUN(e, "relu", IN(4), OUT(6));
    assert_int_equal(device.allocations, allocations + 1);
}

static void the_engine_keeps_the_rules_of_streams_itself(void **state) {
    mw_engine *e = *state;
    RUN(e, "relu", IN(1), OUT(2), .stream = 1);
    POISONED(e, 2, MW_WRONG_STREAM, "tensor 1 is on stream 0, and the operation on stream 1");
    RUN(e, "relu", IN(1), OUT(2), .stream = 15);
    POISONED(e, 2, MW_INVALID_ARGUMENT, "from 0 to 14");
    RUN(e, "", IN(1), OUT(3), .stream = 1, BORROW(true));
    RUN(e, "alias", IN(3), OUT(4), .stream = 1);
    RUN(e, "relu", IN(1), OUT(5));
    POISONED(e, 5, MW_BORROWED, "tensor 1 is borrowed mutably");
    POISONED(e, 1, MW_BORROWED, "tensor 1 is borrowed mutably");
    RUN(e, "add_", IN(4, 3), .stream = 1);
    RUN(e, "relu", IN(4), OUT(6), .stream = 1, DROPS(3));
    POISONED(e, 6, MW_TENSOR_DROPPED, "a borrow that has ended");
    assert_true(sum_of(e, 1) == 12);
}

static void a_parameter_may_have_the_id_of_its_input(void **state) {
    mw_engine *e = *state;
    Pb__Parameter parameters[] = {PB__PARAMETER__INIT, PB__PARAMETER__INIT};
    Pb__Define define = PB__DEFINE__INIT;
    for (int i = 0; i < 2; i++) {
        parameters[i].id = (uint64_t)i + 2;
        parameters[i].dtype = (Pb__Dtype)MW_FLOAT32;
    }
    define.recording = 1;
    define.n_parameters = 2;
    define.parameters = (Pb__Parameter *[]){&parameters[0], &parameters[1]};
    define.n_outputs = 1;
    define.outputs = &parameters[1].id;
    RUN(e, "sum", IN(1), OUT(2), INTS(0));
    RUN(e, "neg", IN(2), OUT(3));
    RUN(e, "", .control_case = PB__INSTRUCTION__CONTROL_DEFINE, .define = &define);
    RUN(e, "", IN(3, 2), OUT(4), .control_case = PB__INSTRUCTION__CONTROL_REPLAY, .replay = 1);
    assert_true(sum_of(e, 4) == 6);
}

static void an_error_is_unheard_until_it_is_fetched(void **state) {
    mw_engine *e = *state;
    RUN_AT(e, 0, 60, "relu", IN(98), OUT(2));
    RUN_AT(e, 0, 61, "relu", IN(99), OUT(3));
    FAILS(MW_TENSOR_DROPPED, "job.py:60", mw_engine_find_unheard(e, &err));
    POISONED(e, 2, MW_TENSOR_DROPPED, "job.py:60");
    FAILS(MW_TENSOR_DROPPED, "job.py:61", mw_engine_find_unheard(e, &err));
    FAILS(MW_TENSOR_DROPPED, "job.py:60", mw_engine_sync(e, 0, &err));
    SUCCEEDS(mw_engine_find_unheard(e, &err));
}

static void a_device_fault_fails_every_fetch(void **state) {
    mw_engine *e = *state;
    RUN(e, "all_reduce", IN(1), OUT(2), INTS(MW_SUM));
    device.faulted = true;
    POISONED(e, 1, MW_DEVICE_FAULT, "an illegal address");
    assert_int_equal(device.losses, 1);
    RUN(e, "all_reduce", IN(1), OUT(3), INTS(MW_SUM));
    assert_int_equal(device.joined_with.code, MW_DEVICE_FAULT);
}

static void a_claim_shuts_out_the_earlier_controller(void **state) {
    mw_engine *e = *state;
    SUCCEEDS(mw_engine_claim(e, 2, &err));
    FAILS(MW_STALE, "epoch 2", mw_engine_claim(e, 2, &err));
    POISONED(e, mw_tensor_number(2, 1), MW_TENSOR_DROPPED, "tensor 1");
    RUN_AT(e, 2, 1, "full", OUT(1), INTS(MW_FLOAT32), VALUE(5));
    RUN(e, "add_", IN(1, 1));
    RUN(e, "all_reduce", IN(1), OUT(1), INTS(MW_SUM), DROPS(1));
    assert_int_equal(device.joined_with.code, MW_STALE);
    POISONED(e, 1, MW_STALE, "another controller");
    FAILS(MW_STALE, "another controller", mw_engine_sync(e, 0, &err));
    assert_true(sum_of(e, mw_tensor_number(2, 1)) == 5);
    SUCCEEDS(mw_engine_sync(e, 2, &err));
}

static mw_status fill_with_sevens(const mw_launch *launch, mw_error *err) {
    mw_symbol seven = {{.dtype = MW_INT64}, true, .number.integer = 7};
    return mw_cpu_copy(&(mw_launch){.operands = (mw_operand[]){launch->operands[0], {NULL, &seven}},
                                    .operand_count = 2},
                       err);
}

static void a_composite_runs_fused_unless_it_is_recorded(void **state) {
    (void)state;
    mw_backend fusing = mw_cpu_backend;
    const mw_kernel *lists[8] = {(const mw_kernel[]){{"square", fill_with_sevens}, {0}}};
    for (size_t i = 0; mw_cpu_backend.kernels[i]; i++)
        lists[i + 1] = mw_cpu_backend.kernels[i];
    fusing.kernels = lists;
    mw_engine *e = create_engine(&fusing, fusing.collectives);
    RUN(e, "full", OUT(1), INTS(MW_FLOAT32, 2), VALUE(3));
    RUN(e, "square", IN(1), OUT(2));
    RUN(e, "requires_grad_", IN(1), INTS(1));
    RUN(e, "square", IN(1), OUT(3));
    assert_true(sum_of(e, 2) == 14 && sum_of(e, 3) == 18);
    mw_engine_destroy(e);
}

/* Makes tensor 3, whose history saves a megabyte that no tensor has. */
static void record_a_megabyte(mw_engine *e) {
    RUN(e, "requires_grad_", IN(1), INTS(1));
    RUN(e, "full", OUT(2), INTS(MW_FLOAT32, 43690, 2, 3), VALUE(1));
    RUN(e, "mul", IN(1, 2), OUT(2));
    RUN(e, "sum", IN(2), OUT(3), INTS(0));
}

static mw_status make_room_for_megabytes(mw_engine *e, int64_t count, mw_error *err) {
    RUN(e, "full", OUT(9), INTS(MW_UINT8, count << 20), VALUE(0), DROPS(2, 9));
    mw_status status = fetch_sum(e, 9, &(double){0}, err);
    RUN(e, "", DROPS(9));
    return status;
}

static void the_tape_frees_what_it_saved_when_used_or_dropped(void **state) {
    mw_engine *e = *state;
    device.memory_limit = 7 << 19;
    record_a_megabyte(e);
    FAILS(MW_NO_MEMORY, "tensors hold", make_room_for_megabytes(e, 3, &err));
    RUN(e, "", DROPS(3));
    SUCCEEDS(make_room_for_megabytes(e, 3, &err));
    record_a_megabyte(e);
    RUN(e, "grad", IN(3, 3, 1), OUT(4), INTS(1, true, 0), DROPS(2));
    FAILS(MW_NO_MEMORY, "tensors hold", make_room_for_megabytes(e, 3, &err));
    RUN(e, "grad", IN(3, 3, 1), OUT(4), INTS(1, false, 0));
    SUCCEEDS(make_room_for_megabytes(e, 3, &err));
    assert_true(sum_of(e, 4) > 0);
}

static void a_history_of_any_length_is_walked_and_freed(void **state) {
    mw_engine *e = *state;
    RUN(e, "requires_grad_", IN(1), INTS(1));
    RUN(e, "clone", IN(1), OUT(2));
    for (int i = 0; i < 100000; i++)
        RUN(e, "add", IN(2, 1), OUT(2));
    RUN(e, "grad", IN(2, 1, 1), OUT(3), INTS(1, false, 0));
    assert_true(sum_of(e, 3) == 6 * 100001);
}

/* Tensor 1 is used last, so its gradient is ready first, whatever the order of the inputs. */
static void each_gradient_is_reduced_as_soon_as_it_is_ready(void **state) {
    mw_engine *e = *state;
    RUN(e, "full", OUT(2), INTS(MW_FLOAT32, 3), VALUE(1));
    RUN(e, "requires_grad_", IN(1), INTS(1));
    RUN(e, "requires_grad_", IN(2), INTS(1));
    RUN(e, "all_reduce", IN(2), OUT(3), INTS(MW_AVG));
    RUN(e, "add", IN(1, 3), OUT(4));
    RUN(e, "grad", IN(4, 1, 2, 1), OUT(5, 6), INTS(1, false, MW_SUM));
    assert_true(sum_of(e, 5) == 6 && sum_of(e, 6) == 6);
    assert_string_equal(device.log, "avg3 sum6 avg3 sum3 ");
}

static void a_refused_rank_joins_the_collectives_on_its_tape(void **state) {
    mw_engine *e = *state;
    RUN(e, "requires_grad_", IN(1), INTS(1));
    RUN(e, "all_reduce", IN(1), OUT(2), INTS(MW_SUM));
    RUN_AT(e, 0, 50, "add", IN(2, 99), OUT(3));
    RUN(e, "all_reduce", IN(3), OUT(4), INTS(MW_SUM));
    assert_int_equal(device.joins, 2);
    RUN(e, "grad", IN(4, 1, 1), OUT(5), INTS(1, false, MW_SUM));
    assert_int_equal(device.joins, 5);
    POISONED(e, 5, MW_TENSOR_DROPPED, "job.py:50");
}

static void a_backend_that_lacks_a_kernel_is_refused(void **state) {
    (void)state;
    mw_backend partial = mw_cpu_backend;
    mw_engine *engine;
    partial.kernels = (const mw_kernel *[]){mw_cpu_map_kernels, mw_cpu_line_kernels, NULL};
    FAILS(MW_BAD_MODULE, "no kernel for _max_pool2d_indices",
          mw_engine_create(&(mw_engine_options){.backend = &partial}, &engine, &err));
}

#define ENGINE_TEST(name) cmocka_unit_test_setup_teardown(name, start, stop)

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(poison_keeps_the_first_error_and_its_line),
        ENGINE_TEST(a_failure_in_place_poisons_every_view),
        ENGINE_TEST(a_bad_index_poisons_just_what_depends_on_it),
        ENGINE_TEST(an_overlapping_source_is_read_before_it_is_written),
        ENGINE_TEST(a_view_outlives_its_base_and_freed_blocks_are_reused),
        ENGINE_TEST(the_cache_is_given_back_before_memory_runs_out),
        ENGINE_TEST(a_failed_rank_joins_its_collective),
        ENGINE_TEST(a_collective_in_flight_is_lost_when_a_member_dies),
        ENGINE_TEST(work_is_queued_behind_a_collective_without_waiting),
        ENGINE_TEST(a_block_is_not_reused_before_its_visitors_have_done),
        ENGINE_TEST(the_engine_keeps_the_rules_of_streams_itself),
        ENGINE_TEST(a_parameter_may_have_the_id_of_its_input),
        ENGINE_TEST(an_error_is_unheard_until_it_is_fetched),
        ENGINE_TEST(a_device_fault_fails_every_fetch),
        ENGINE_TEST(a_claim_shuts_out_the_earlier_controller),
        ENGINE_TEST(the_tape_frees_what_it_saved_when_used_or_dropped),
        ENGINE_TEST(a_history_of_any_length_is_walked_and_freed),
        ENGINE_TEST(each_gradient_is_reduced_as_soon_as_it_is_ready),
        ENGINE_TEST(a_refused_rank_joins_the_collectives_on_its_tape),
        cmocka_unit_test(a_composite_runs_fused_unless_it_is_recorded),
        cmocka_unit_test(a_backend_that_lacks_a_kernel_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
