/* Compiling a user's CUDA source with NVRTC, and matching a call to the kernel's parameters.
 * Neither needs a GPU. NVRTC is loaded on first use, since it is large and may be absent. */
#ifndef MW_GPU_CUDA_COMPILER_H
#define MW_GPU_CUDA_COMPILER_H

#include "api/invocation.h"

#define MW_KERNEL_PARAMETERS_MAX 128

typedef struct mw_kernel_parameter {
    mw_dtype dtype; /* a number's, or what a pointer points to; 0 for any other type */
    bool pointer, constant, is_unsigned;
} mw_kernel_parameter;

/* A zeroed one is empty. */
typedef struct mw_compiled {
    char *image; /* machine code, or PTX if NVRTC does not know the architecture */
    char *symbol;
    size_t parameter_count;
    mw_kernel_parameter parameters[MW_KERNEL_PARAMETERS_MAX];
} mw_compiled;

/* `name` may be a template's instance. `flags` have spaces between them. `architecture` is a
 * compute capability, as in 90. The caller clears `compiled` whatever the outcome. */
MW_CHECK mw_status mw_cuda_compile(const char *source, const char *name, const char *flags,
                                   int architecture, mw_compiled *compiled, mw_error *err);
void mw_compiled_clear(mw_compiled *compiled);

/* What cudaLaunchKernel takes. Not movable. */
typedef struct mw_kernel_launch {
    uint32_t grid[3], block[3];
    int shared_bytes;
    void *pointers[MW_KERNEL_PARAMETERS_MAX];
    union {
        const void *address;
        float f32;
        double f64;
        uint8_t u8;
        uint32_t u32;
        int64_t i64;
    } values[MW_KERNEL_PARAMETERS_MAX];
} mw_kernel_launch;

/* Reads a call of launch_kernel, whose last input is the kernel itself. The grid is empty if there
 * is nothing to do. */
MW_CHECK mw_status mw_kernel_launch_init(mw_kernel_launch *launch, const mw_compiled *compiled,
                                         mw_invocation *call, mw_error *err);

#endif
