/* Matrix products, by cuBLASLt, in true float32. It is column-major, and a row-major matrix read so
 * is its transpose: so it is asked for right^T x left^T. */
#include "gpu/cuda/device.h"

#define BLAS_TRY(function, ...) MW_TRY(check(function(__VA_ARGS__), #function, err))

typedef struct description {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t a, b, c;
    cublasLtMatmulPreferenceOpaque_t preference;
} description;

static mw_status check(cublasStatus_t result, const char *call, mw_error *err) {
    if (result == CUBLAS_STATUS_SUCCESS)
        return MW_OK;
    return MW_FAIL(err, MW_DEVICE_FAULT, "%s: %s", call, cublasLtGetStatusString(result));
}

/* `rows` and `columns` are those that the product needs, after any transposing. */
static mw_status describe_factor(cublasLtMatmulDesc_t operation,
                                 cublasLtMatmulDescAttributes_t which, const mw_factor *factor,
                                 int rows, int columns, cublasLtMatrixLayout_t layout,
                                 mw_error *err) {
    int32_t transpose = factor->transposed ? CUBLAS_OP_T : CUBLAS_OP_N;
    BLAS_TRY(cublasLtMatmulDescSetAttribute, operation, which, &transpose, sizeof transpose);
    BLAS_TRY(cublasLtMatrixLayoutInit, layout, CUDA_R_32F, factor->transposed ? columns : rows,
             factor->transposed ? rows : columns, factor->pitch);
    return MW_OK;
}

/* A view may start anywhere, and the library assumes 256 bytes unless it is told. */
static mw_status tell_alignment(cublasLtMatmulPreference_t preference,
                                cublasLtMatmulPreferenceAttributes_t which, const void *data,
                                mw_error *err) {
    uint32_t alignment = 1U << __builtin_ctzll((uintptr_t)data | 256);
    BLAS_TRY(cublasLtMatmulPreferenceSetAttribute, preference, which, &alignment, sizeof alignment);
    return MW_OK;
}

static mw_status describe(const mw_product *plan, description *out, mw_error *err) {
    cublasLtMatmulPreference_t preference = &out->preference;
    uint64_t workspace = MW_CUDA_WORKSPACE_SIZE;
    BLAS_TRY(cublasLtMatmulDescInit, &out->operation, CUBLAS_COMPUTE_32F, CUDA_R_32F);
    MW_TRY(describe_factor(&out->operation, CUBLASLT_MATMUL_DESC_TRANSA, &plan->right, plan->n,
                           plan->k, &out->a, err));
    MW_TRY(describe_factor(&out->operation, CUBLASLT_MATMUL_DESC_TRANSB, &plan->left, plan->k,
                           plan->m, &out->b, err));
    BLAS_TRY(cublasLtMatrixLayoutInit, &out->c, CUDA_R_32F, plan->n, plan->m, plan->n);
    BLAS_TRY(cublasLtMatmulPreferenceInit, preference);
    BLAS_TRY(cublasLtMatmulPreferenceSetAttribute, preference,
             CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, &workspace, sizeof workspace);
    MW_TRY(tell_alignment(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, plan->right.data,
                          err));
    return tell_alignment(preference, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, plan->left.data,
                          err);
}

static mw_status multiply(const mw_launch *launch, bool linear, mw_error *err) {
    const mw_cuda_device *device = launch->device;
    const float alpha = 1;
    mw_product plan;
    description d;
    cublasLtMatmulHeuristicResult_t choice;
    int choices = 0;
    MW_TRY(mw_plan_product(launch, linear, mw_cuda_convert, mw_cuda_full, &plan, err));
    if (!plan.k)
        return MW_OK;
    MW_TRY(describe(&plan, &d, err));
    /* The library caches its choices. */
    BLAS_TRY(cublasLtMatmulAlgoGetHeuristic, device->blas, &d.operation, &d.a, &d.b, &d.c, &d.c,
             &d.preference, 1, &choice, &choices);
    if (!choices)
        return MW_FAIL(err, MW_UNSUPPORTED, "cuBLASLt has no algorithm for %d x %d x %d", plan.m,
                       plan.k, plan.n);
    BLAS_TRY(cublasLtMatmul, device->blas, &d.operation, &alpha, plan.right.data, &d.a,
             plan.left.data, &d.b, &plan.beta, plan.result, &d.c, plan.result, &d.c, &choice.algo,
             device->workspace, MW_CUDA_WORKSPACE_SIZE, device->stream);
    return MW_OK;
}

static mw_status matmul(const mw_launch *launch, mw_error *err) {
    return multiply(launch, false, err);
}

static mw_status linear(const mw_launch *launch, mw_error *err) {
    return multiply(launch, true, err);
}

const mw_kernel mw_cuda_product_kernels[] = {{"linear", linear}, {"matmul", matmul}, {0}};
