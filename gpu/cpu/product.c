/* Matrix products, by OpenBLAS. */
#include "gpu/cpu/cpu.h"
#include "gpu/kernels/plan.h"

#include <cblas.h>
#include <pthread.h>
#include <stdlib.h>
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

static mw_status multiply(const mw_launch *launch, bool linear, mw_error *err) {
    mw_product plan;
    MW_TRY(mw_plan_product(launch, linear, mw_cpu_convert, mw_cpu_full, &plan, err));
    if (plan.k)
        cblas_sgemm(CblasRowMajor, plan.left.transposed ? CblasTrans : CblasNoTrans,
                    plan.right.transposed ? CblasTrans : CblasNoTrans, plan.m, plan.n, plan.k, 1,
                    plan.left.data, plan.left.pitch, plan.right.data, plan.right.pitch, plan.beta,
                    plan.result, plan.n);
    return MW_OK;
}

static mw_status matmul(const mw_launch *launch, mw_error *err) {
    return multiply(launch, false, err);
}

static mw_status linear(const mw_launch *launch, mw_error *err) {
    return multiply(launch, true, err);
}

const mw_kernel mw_cpu_product_kernels[] = {{"linear", linear}, {"matmul", matmul}, {0}};
