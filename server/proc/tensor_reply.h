/* For built-in modules: a reply that is a tensor, of which only a piece is in memory at a time. */
#ifndef MW_SERVER_PROC_TENSOR_REPLY_H
#define MW_SERVER_PROC_TENSOR_REPLY_H

#include "api/vector.h"

#include <milkweed/actor.h>

/* Lends the next elements, at least one, until it is called again. */
typedef mw_status mw_piece_source(void *context, mw_bytes *piece, mw_error *err);

/* mw_message_reply for a tensor with the dtype and sizes of `layout`, which is not empty. Once it
 * has begun it succeeds: the caller then gets the source's error, after the earlier pieces. */
MW_API MW_CHECK mw_status mw_message_reply_in_pieces(mw_message *message, const mw_array *layout,
                                                     mw_piece_source *source, void *context,
                                                     mw_error *err);

#endif
