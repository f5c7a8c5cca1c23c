/* The tensor API's way out to its engines. The SDK's goes through a mesh; checks that run without
 * gRPC bring their own. */
#ifndef MW_CLIENT_TENSOR_OUTLET_H
#define MW_CLIENT_TENSOR_OUTLET_H

#include "api/vector.h"

#include <milkweed/tensor.h>

/* `on` is a slice of the mesh, as in "host=1", or NULL for all of it. Sends come one at a time; the
 * others may come from several threads at once. */
typedef struct mw_tensor_outlet {
    mw_status (*send)(void *context, const char *on, mw_bytes program, mw_error *err);

    /* From the slice's first member. */
    mw_status (*fetch)(void *context, const char *on, uint64_t number, mw_value **shard,
                       mw_error *err);
    mw_status (*sync)(void *context, uint64_t epoch, mw_error *err);
    void (*close)(void *context);
} mw_tensor_outlet;

/* Controls engines that are at `epoch`. If this succeeds it closes the outlet in the end, and
 * `shape` must last until then. */
MW_CHECK mw_status mw_engines_open(const mw_tensor_outlet *outlet, void *context,
                                   const mw_shape *shape, uint64_t epoch, mw_engines **engines,
                                   mw_error *err);

#endif
