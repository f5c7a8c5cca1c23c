/* Matrix products, by OpenBLAS. */
#include "gpu/cpu/cpu.h"
#include "gpu/cpu/stage.h"
#include "gpu/kernels/indexing.h"

#include <cblas.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#ifdef __x86_64__
/* A build of OpenBLAS for many processors has these, though no header declares them. */
extern void gotoblas_dynamic_init(void) __attribute__((weak));
extern void gotoblas_dynamic_quit(void) __attribute__((weak));

/* OpenBLAS knows processors by model number, and takes one that is newer than itself for a Pentium
 * 4 or an Opteron. The only way to tell it better is a variable that it reads as it starts. */
static void choose_kernels(void) {
    const char *core = openblas_get_corename();
    bool misjudged = (strcasecmp(core, "prescott") == 0 || strcasecmp(core, "barcelona") == 0) &&
                     __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (!misjudged || getenv("OPENBLAS_CORETYPE") || !gotoblas_dynamic_init ||
        !gotoblas_dynamic_quit)
        return;
    setenv("OPENBLAS_CORETYPE", __builtin_cpu_supports("avx512vl") ? "SkylakeX" : "Haswell", 0);
    gotoblas_dynamic_quit();
    gotoblas_dynamic_init();
}
#endif

/* Procs share a host's cores, so each takes one unless it is told otherwise. */
static void tune(void) {
#ifdef __x86_64__
    choose_kernels();
#endif
    if (!getenv("OPENBLAS_NUM_THREADS"))
        openblas_set_num_threads(1);
}

void mw_cpu_tune_blas(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tune);
}

static enum CBLAS_TRANSPOSE blas_transpose(bool transposed) {
    return transposed ? CblasTrans : CblasNoTrans;
}

/* One row, as in generating a token, is not worth the packing that gemm does. */
static void multiply_floats(const mw_product *p, float *result, const float *left,
                            const float *right) {
    bool by_columns = p->right.transposed;
    if (p->m == 1 && !p->biased)
        memset(result, 0, (size_t)p->n * sizeof *result);
    if (p->m == 1)
        cblas_sgemv(CblasRowMajor, blas_transpose(!by_columns), by_columns ? p->n : p->k,
                    by_columns ? p->k : p->n, 1, right, p->right.pitch, left,
                    p->left.transposed ? p->left.pitch : 1, 1, result, 1);
    else
        cblas_sgemm(CblasRowMajor, blas_transpose(p->left.transposed), blas_transpose(by_columns),
                    p->m, p->n, p->k, 1, left, p->left.pitch, right, p->right.pitch, p->biased,
                    result, p->n);
}

/* Gives a 16-bit factor as a dense one of float32 that lies the same way. */
static mw_factor widen(const mw_product *p, size_t operand, int64_t at, int rows, int columns,
                       float *to) {
    mw_factor factor = operand == 1 ? p->left : p->right;
    int length = factor.transposed ? rows : columns;
    for (int64_t i = 0; i < (factor.transposed ? columns : rows); i++)
        mw_run_load(&p->elements, (mw_run){operand, at + i * factor.pitch, 1, length},
                    to + i * length);
    return (mw_factor){factor.transposed, length};
}

/* OpenBLAS has no 16-bit products. */
static mw_status multiply_halves(void *device, const mw_product *p, mw_place at, mw_error *err) {
    size_t counts[] = {(size_t)p->m * p->n, (size_t)p->m * p->k, (size_t)p->k * p->n};
    mw_run whole = {0, at.of[0], 1, (int64_t)counts[0]};
    mw_product wide = *p;
    void *scratch;
    MW_TRY(mw_cpu_get_scratch(device, (counts[0] + counts[1] + counts[2]) * sizeof(float), &scratch,
                              err));
    float *result = scratch;
    float *left = result + counts[0];
    float *right = left + counts[1];
    wide.left = widen(p, 1, at.of[1], p->m, p->k, left);
    wide.right = widen(p, 2, at.of[2], p->k, p->n, right);
    if (p->biased)
        mw_run_load(&p->elements, whole, result);
    multiply_floats(&wide, result, left, right);
    mw_run_store(&p->elements, whole, result);
    return MW_OK;
}

static mw_status multiply_reals(void *device, const mw_product *p, mw_place at, mw_error *err) {
    void *data[3];
    for (size_t i = 0; i < 3; i++)
        data[i] = mw_run_start(&p->elements, (mw_run){i, .at = at.of[i]});
    if (p->elements.dtypes[0] == MW_FLOAT32)
        multiply_floats(p, data[0], data[1], data[2]);
    else if (p->elements.dtypes[0] == MW_FLOAT64)
        cblas_dgemm(CblasRowMajor, blas_transpose(p->left.transposed),
                    blas_transpose(p->right.transposed), p->m, p->n, p->k, 1, data[1],
                    p->left.pitch, data[2], p->right.pitch, p->biased, data[0], p->n);
    else
        return multiply_halves(device, p, at, err);
    return MW_OK;
}

static mw_status multiply(const mw_launch *launch, mw_error *err) {
    mw_product plan;
    MW_TRY(mw_plan_product(launch, mw_cpu_copy, &plan, err));
    if (!plan.k)
        return MW_OK;
    if (mw_is_floating(launch->dtype))
        for (int64_t i = 0; i < plan.batch.count; i++)
            MW_TRY(multiply_reals(launch->device, &plan, mw_walk_place(&plan.batch, i), err));
    else
        for (int64_t i = 0; i < plan.batch.count * plan.m * plan.n; i++)
            mw_integer_product_element(&plan, i);
    return MW_OK;
}

const mw_kernel mw_cpu_product_kernels[] = {{"_mm", multiply}, {0}};
