#include "api/status.h"
#include "gpu/collective/collective.h"
#include "gpu/cpu/cpu.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    ALIGNMENT = 64,
    HUGE_PAGE = 2 << 20
};

/* Kernels have finished when they return, so there is no stream. */
typedef struct cpu_device {
    mw_index_fault faults[MW_FAULTS];
    void *scratch;
    size_t scratch_size;
} cpu_device;

static mw_status create(void **device, mw_error *err) {
    mw_cpu_tune_blas();
    *device = calloc(1, sizeof(cpu_device));
    return *device ? MW_OK : MW_FAIL_MEMORY(err);
}

static void destroy(void *device) {
    free(((cpu_device *)device)->scratch);
    free(device);
}

mw_status mw_cpu_get_scratch(void *device, size_t size, void **scratch, mw_error *err) {
    cpu_device *cpu = device;
    if (!cpu->scratch || size > cpu->scratch_size) {
        void *larger;
        if (posix_memalign(&larger, ALIGNMENT, size + ALIGNMENT) != 0)
            return MW_FAIL(err, MW_NO_MEMORY, "out of cpu memory: a kernel asked for %zu bytes",
                           size);
        free(cpu->scratch);
        cpu->scratch = larger;
        cpu->scratch_size = size;
    }
    *scratch = cpu->scratch;
    return MW_OK;
}

static void *get_stream(void *device) {
    (void)device;
    return NULL;
}

static mw_index_fault *get_faults(void *device) {
    return ((cpu_device *)device)->faults;
}

static mw_status poll(void *device, bool *idle, mw_error *err) {
    (void)device;
    (void)err;
    *idle = true;
    return MW_OK;
}

static void *allocate(void *device, size_t size) {
    (void)device;
    void *memory;
    if (size < HUGE_PAGE)
        return posix_memalign(&memory, ALIGNMENT, size) == 0 ? memory : NULL;
    memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        return NULL;
    madvise(memory, size, MADV_HUGEPAGE);
    return memory;
}

static void release(void *device, void *memory, size_t size) {
    (void)device;
    if (size < HUGE_PAGE)
        free(memory);
    else
        munmap(memory, size);
}

static mw_status copy(void *device, void *to, const void *from, size_t size, mw_error *err) {
    (void)device;
    (void)err;
    memcpy(to, from, size);
    return MW_OK;
}

static const mw_kernel *const kernels[] = {mw_cpu_map_kernels,       mw_cpu_line_kernels,
                                           mw_cpu_reduction_kernels, mw_cpu_element_kernels,
                                           mw_cpu_product_kernels,   NULL};

static mw_status compile_kernel(mw_invocation *call, mw_error *err) {
    (void)call;
    return MW_FAIL(err, MW_UNSUPPORTED, "CUDA source needs engines of the device cuda");
}

static const mw_function functions[] = {MW_FUNCTION(compile_kernel), {0}};

const mw_backend mw_cpu_backend = {
    .abi = MW_BACKEND_ABI,
    .name = "cpu",
    .host_memory = true,
    .create = create,
    .destroy = destroy,
    .get_stream = get_stream,
    .get_faults = get_faults,
    .poll = poll,
    .allocate = allocate,
    .release = release,
    .write = copy,
    .read = copy,
    .kernels = kernels,
    .collectives = &mw_host_collectives,
    .functions = functions,
};
