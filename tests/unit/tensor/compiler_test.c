/* What of users' CUDA kernels needs no GPU: NVRTC's part, and the checks of a launch. */
#include "gpu/cuda/compiler.h"

#include "tests/expect.h"
#include "tests/gpu/kernel_source.h"

static mw_compiled compiled;

static mw_status compile(const char *source, const char *name, const char *flags, int architecture,
                         mw_error *err) {
    mw_compiled_clear(&compiled);
    return mw_cuda_compile(source, name, flags, architecture, &compiled, err);
}

static void source_becomes_machine_code_or_ptx(void **state) {
    (void)state;
    SUCCEEDS(compile(kernel_source, "reverse", " -DOFFSET=1  --use_fast_math", 90, &err));
    assert_memory_equal(compiled.image, "\177ELF", 4);
    assert_string_equal(compiled.symbol, "reverse");
    SUCCEEDS(compile(kernel_source, "update<double>", "-DOFFSET=1", 99, &err));
    REQUIRE(strstr(compiled.image, ".target sm_90") && strstr(compiled.image, compiled.symbol));
    SUCCEEDS(compile("__global__ void none() {} // no newline", "none", "-arch=sm_80", 90, &err));
    assert_int_equal(compiled.parameter_count, 0);
}

static void parameters_are_read_from_the_kernels_type(void **state) {
    static const char source[] = "#include <cuda_bf16.h>\n#include <cuda_fp16.h>\n"
                                 "namespace n { __global__ void k(const half *, __nv_bfloat16 *,\n"
                                 "    const void *, float4 *, float **, const unsigned, bool) {} }";
    static const mw_kernel_parameter expected[] = {
        {MW_FLOAT16, true, true, false}, {MW_BFLOAT16, true, false, false},
        {0, true, true, false},          {0, true, false, false},
        {0, true, false, false},         {MW_INT32, false, false, true},
        {MW_BOOL8, false, false, false}};
    (void)state;
    SUCCEEDS(compile(source, "n::k", "", 80, &err));
    assert_int_equal(compiled.parameter_count, 7);
    for (size_t i = 0; i < 7; i++) {
        const mw_kernel_parameter *found = &compiled.parameters[i];
        REQUIRE(found->dtype == expected[i].dtype && found->pointer == expected[i].pointer &&
                found->constant == expected[i].constant &&
                found->is_unsigned == expected[i].is_unsigned);
    }
}

static void mistakes_come_with_the_compilers_words(void **state) {
    (void)state;
    FAILS(MW_INVALID_ARGUMENT, "kernel.cu(10): error: identifier \"OFFSET\" is undefined",
          compile(kernel_source, "reverse", "", 90, &err));
    FAILS(MW_INVALID_ARGUMENT, "absent", compile("", "absent", "", 90, &err));
    FAILS(MW_INVALID_ARGUMENT, "--wrong", compile("", "k", "--wrong", 90, &err));
    FAILS(MW_UNSUPPORTED, "parameter 1 is not",
          compile("__global__ void k(int, float2) {}", "k", "", 90, &err));
    FAILS(MW_UNSUPPORTED, "sm_30", compile("", "k", "", 30, &err));
}

/* update(y, a, x, old, n), on the inputs y, x and the kernel, and the result old. */
static mw_status bind(mw_invocation_operand *operands, size_t mutated, mw_value *argument,
                      mw_kernel_launch *launch, mw_error *err) {
    mw_invocation call = {.argument = argument,
                          .input_count = 3,
                          .mutated_count = mutated,
                          .result_count = 1,
                          .operands = operands};
    mw_status status = mw_kernel_launch_init(launch, &compiled, &call, err);
    mw_value_destroy(argument);
    return status;
}

static mw_value *numbers(const char *format, double a, int64_t n) {
    mw_value *value = NULL;
    SUCCEEDS(mw_value_create(&value, &err, format, a, n));
    return value;
}

static void a_launch_is_matched_to_the_parameters(void **state) {
    static const char usual[] = "{numbers: [f, I]}";
    float data[3];
    mw_invocation_operand operands[4] = {
        {.shard = {MW_FLOAT32, 1, {1}, data}, .dense = true},
        {.shard = {MW_FLOAT32, 1, {1}, data + 1}, .dense = true},
        {.dense = true},
        {.shard = {MW_FLOAT32, 1, {513}, data + 2}, .dense = true}};
    mw_kernel_launch launch;
    (void)state;
    SUCCEEDS(compile(kernel_source, "update<float>", "-DOFFSET=0", 90, &err));
    SUCCEEDS(bind(operands, 1, numbers(usual, 0.5, -7), &launch, &err));
    REQUIRE(*(float **)launch.pointers[0] == data && *(float *)launch.pointers[1] == 0.5F &&
            *(float **)launch.pointers[2] == data + 1 &&
            *(float **)launch.pointers[3] == data + 2 && *(int64_t *)launch.pointers[4] == -7);
    REQUIRE(launch.grid[0] == 3 && launch.grid[2] == 1 && launch.block[0] == 256);
    REQUIRE(operands[3].given);
    FAILS(MW_INVALID_ARGUMENT, "parameter 0 does not point to const",
          bind(operands, 0, numbers(usual, 0, 0), &launch, &err));
    FAILS(MW_INVALID_ARGUMENT, "3 tensors and 2 numbers, not 3 and 1",
          bind(operands, 1, numbers("{numbers: f}", 0, 0), &launch, &err));
    operands[1].dense = false;
    FAILS(MW_WRONG_SHAPE, "parameter 2", bind(operands, 1, numbers(usual, 0, 0), &launch, &err));
    operands[0].shard.dtype = MW_INT32;
    FAILS(MW_WRONG_DTYPE, "points to float32, and is given int32",
          bind(operands, 1, numbers(usual, 0, 0), &launch, &err));
    SUCCEEDS(
        compile("__global__ void k(void *, void *, void *, double, int) {}", "k", "", 90, &err));
    operands[1].dense = true;
    FAILS(MW_INVALID_ARGUMENT, "cannot hold 2147483648",
          bind(operands, 2, numbers(usual, 0, INT64_C(1) << 31), &launch, &err));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(source_becomes_machine_code_or_ptx),
        cmocka_unit_test(parameters_are_read_from_the_kernels_type),
        cmocka_unit_test(mistakes_come_with_the_compilers_words),
        cmocka_unit_test(a_launch_is_matched_to_the_parameters),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    mw_compiled_clear(&compiled);
    return failures != 0;
}
