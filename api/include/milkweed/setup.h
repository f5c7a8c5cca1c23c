/* Set-up hooks. A hook runs once in each new proc, before any actor and before CUDA starts. The
 * proc has one thread, its environment variables and its working directory, so a hook may call
 * setenv. An error fails the spawn, with the hook's code and message.
 */
#ifndef MILKWEED_SETUP_H
#define MILKWEED_SETUP_H

#include <milkweed/device.h>
#include <milkweed/shape.h>

#ifdef __cplusplus
#define MW_SETUP_LINKAGE extern "C"
#else
#define MW_SETUP_LINKAGE extern
#endif

/* Valid until the hook returns. Later versions may add fields at its end. */
typedef struct mw_proc_info {
    uint32_t rank;
    const mw_shape *shape;            /* of the proc's mesh */
    uint32_t local_rank, local_count; /* among the mesh's procs on this host */
    mw_device device;
} mw_proc_info;

typedef mw_status mw_setup_hook(const mw_proc_info *proc, mw_error *err);

#define MW_SETUP_SYMBOL(symbol, function)                                                          \
    MW_SETUP_LINKAGE MW_API mw_setup_hook *const symbol;                                           \
    mw_setup_hook *const symbol = (function)

/* Declares the module's default hook, once in a module: MW_SETUP(pin_threads); */
#define MW_SETUP(function) MW_SETUP_SYMBOL(mw_module_setup, function)

/* Declares a hook that runs instead of that one when a spawn gives the function's name. */
#define MW_NAMED_SETUP(function) MW_SETUP_SYMBOL(mw_module_setup_##function, function)

#endif
