/* A whole sharded tensor, to and from its members' pieces. No more than a part of one piece is ever
 * on its way. */
#ifndef MW_CLIENT_TENSOR_PIECES_H
#define MW_CLIENT_TENSOR_PIECES_H

#include "client/tensor/transfer.h"

/* Fills a sharded tensor of zeros. `source` is asked for ranges of the whole, and the result is as
 * for mw_scope_put_from. */
mw_tensor *mw_scope_put_pieces(mw_scope *scope, const mw_operation *origin, mw_tensor *tensor,
                               mw_range_source *source, void *context);

/* Gives `sink` every element of the whole once, in ranges that are in no order, and with no
 * `shard`. */
MW_CHECK mw_status mw_tensor_read_pieces(const mw_tensor *tensor, mw_range_sink *sink,
                                         void *context, mw_error *err);

MW_CHECK mw_status mw_tensor_fetch_whole(const mw_tensor *tensor, mw_value **whole, mw_error *err);

#endif
