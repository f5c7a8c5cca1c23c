/* The CPU's backend: OpenBLAS, SLEEF and vectorised loops, on the engine's own thread. */
#ifndef MW_GPU_CPU_CPU_H
#define MW_GPU_CPU_CPU_H

#include "gpu/backend.h"

extern const mw_backend mw_cpu_backend;

/* What its files share. */
extern const mw_kernel mw_cpu_map_kernels[], mw_cpu_line_kernels[], mw_cpu_reduction_kernels[],
    mw_cpu_element_kernels[], mw_cpu_product_kernels[];
mw_kernel_function mw_cpu_copy;

/* Lends memory until the next call. */
MW_CHECK mw_status mw_cpu_get_scratch(void *device, size_t size, void **scratch, mw_error *err);

/* Call before any product. */
void mw_cpu_tune_blas(void);

#endif
