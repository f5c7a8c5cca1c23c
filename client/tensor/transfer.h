/* What data on its way to and from the engines is moved with. These take the lock.
 *
 * Those that put give their tensor, or else a handle that has failed and names the source line of
 * `origin`. The tensor may then be partly written, and the caller drops or poisons it. */
#ifndef MW_CLIENT_TENSOR_TRANSFER_H
#define MW_CLIENT_TENSOR_TRANSFER_H

#include "api/block.h"
#include "client/tensor/scope.h"

#include <milkweed/tensor_io.h>

/* transfer.c */

/* With the dtype of `array`, and its sizes from `first_dim` on. */
mw_tensor *mw_scope_add_zeros(mw_scope *scope, const mw_operation *origin, const mw_array *array,
                              size_t first_dim);

/* The range has been checked. */
mw_tensor *mw_scope_put_range(mw_scope *scope, const mw_operation *origin, mw_tensor *tensor,
                              const char *on, int64_t first, int64_t count, const void *data);

/* Gives the number of a tensor that can be fetched, and the rank of the point `at`. */
MW_CHECK mw_status mw_tensor_locate(const mw_tensor *tensor, const char *at, uint64_t *number,
                                    uint32_t *rank, mw_error *err);

/* Gives a fetch's failure to the caller, and tells the engines that it has been heard. */
mw_status mw_tensor_report(const mw_tensor *tensor, const mw_error *failure, mw_error *err);

/* ranges.c */

mw_tensor *mw_scope_put_from(mw_scope *scope, const mw_operation *origin, mw_tensor *tensor,
                             const char *on, int64_t first, int64_t count, mw_range_source *source,
                             void *context);

/* mw_tensor_read_to, for a sharded tensor's piece too. */
MW_CHECK mw_status mw_tensor_read_shard(const mw_tensor *tensor, const char *at, int64_t first,
                                        int64_t count, mw_range_sink *sink, void *context,
                                        mw_error *err);

#endif
