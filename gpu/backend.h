/* What the engine asks of a device. A device belongs to its engine's thread, and does its work in
 * the order given, though perhaps later. */
#ifndef MW_GPU_BACKEND_H
#define MW_GPU_BACKEND_H

#include "api/ops/op.h"

#include <milkweed/device.h>

typedef struct mw_operand {
    void *data; /* the first element: the layout's offset has been added */
    const mw_layout *layout;
} mw_operand;

/* Where a kernel reports an index that is out of range. It skips that index and goes on. */
typedef struct mw_index_fault {
    int64_t raised;
    int64_t index;
    int64_t size;
} mw_index_fault;

#define MW_FAULTS 64

/* One use of the generator. With an element's index it fixes that element's random bits. */
typedef struct mw_draw {
    uint64_t seed;
    uint32_t rank;
    uint64_t number;
} mw_draw;

/* Arguments that the operation's row has accepted. The result is dense. What is written is not
 * empty, and shares no storage with another operand. */
typedef struct mw_launch {
    void *device;
    mw_operand operands[1 + MW_OP_INPUTS_MAX]; /* the result, if there is one; then the inputs */
    size_t operand_count;
    const int64_t *ints;
    size_t int_count;
    const double *floats;
    size_t float_count;
    mw_draw draw;          /* if the row says `random` */
    mw_index_fault *fault; /* if the row says `indexes` */
} mw_launch;

typedef mw_status mw_kernel_function(const mw_launch *launch, mw_error *err);

typedef struct mw_kernel {
    const char *op;
    mw_kernel_function *run;
} mw_kernel;

#define MW_BACKEND_ABI 1

typedef struct mw_backend {
    uint32_t abi;
    const char *name;
    bool host_memory; /* whether the host can read what `allocate` gives */

    /* Fails with MW_NO_CAPACITY where there is no such device. */
    mw_status (*create)(void **device, mw_error *err);
    void (*destroy)(void *device);

    /* MW_FAULTS records, which the host may use while no kernel does. */
    mw_index_fault *(*get_faults)(void *device);

    /* Never waits. */
    mw_status (*poll)(void *device, bool *idle, mw_error *err);

    /* NULL if the memory has run out. */
    void *(*allocate)(void *device, size_t size);

    /* These may wait for all earlier work, and have done with the host's memory when they return.
     */
    void (*release)(void *device, void *memory, size_t size);
    mw_status (*write)(void *device, void *to, const void *from, size_t size, mw_error *err);
    mw_status (*read)(void *device, void *to, const void *from, size_t size, mw_error *err);

    /* Lists that end with a row of zeros, and then NULL. */
    const mw_kernel *const *kernels;

    const struct mw_collectives *collectives;
} mw_backend;

/* The CPU's backend is built in. CUDA's is the plugin backend-cuda.so in `plugin_dir`, which is
 * loaded now and for good. Fails with MW_UNSUPPORTED if the build left it out. */
MW_CHECK mw_status mw_backend_load(mw_device device, const char *plugin_dir,
                                   const mw_backend **backend, mw_error *err);

/* NULL if the backend has no kernel for the operation. */
mw_kernel_function *mw_backend_find_kernel(const mw_backend *backend, const char *op);

/* The one symbol of a plugin. */
MW_API extern const mw_backend mw_backend_plugin;

#endif
