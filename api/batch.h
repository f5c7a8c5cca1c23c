/* Batches. Every stream carries messages that are one repeated field, numbered 1, of frames. A
 * frame's field 15, `data`, is for bulk bytes, which pass by protobuf-c so that it does not copy
 * them. */
#ifndef MW_API_BATCH_H
#define MW_API_BATCH_H

#include "api/decode.h"

/* Appends a frame, whose own `data` is unset, with `data` as that field. */
void mw_batch_append(mw_vector *batch, const ProtobufCMessage *frame, mw_bytes data);

/* `frame` has the descriptor's type. It and `data` last until the function returns. */
typedef mw_status mw_frame_handler(void *context, void *frame, mw_bytes data, mw_error *err);

/* Decodes and handles each frame in turn, until one fails. */
MW_CHECK mw_status mw_batch_read(const ProtobufCMessageDescriptor *descriptor, mw_bytes batch,
                                 mw_frame_handler *handler, void *context, mw_error *err);

#endif
