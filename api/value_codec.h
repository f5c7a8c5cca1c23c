/* Values as milkweed.v1.Value messages. protobuf-c would copy every byte, cut strings at a NUL and
 * recurse without limit, so this one message has a codec of its own. */
#ifndef MW_API_VALUE_CODEC_H
#define MW_API_VALUE_CODEC_H

#include "api/value.h"

/* Writes value->encoded_size bytes. */
void mw_value_encode(const mw_value *value, uint8_t *out);

/* Hands the same bytes to `sink` in pieces of at most MW_CHUNK_SIZE, until it fails. */
typedef mw_status mw_chunk_sink(void *context, mw_bytes chunk, mw_error *err);
MW_CHECK mw_status mw_value_encode_chunks(const mw_value *value, mw_chunk_sink *sink, void *context,
                                          mw_error *err);

/* Decodes outside bytes, within the limits on depth and count. */
MW_CHECK mw_status mw_value_decode(mw_bytes input, mw_backing backing, mw_value **value,
                                   mw_error *err);

/* The same checks, allocating nothing. */
MW_CHECK mw_status mw_value_check(mw_bytes input, mw_error *err);

/* Writes what comes before the `size` bytes of a tensor's elements, and returns its length. */
#define MW_TENSOR_HEAD_MAX 128
size_t mw_value_encode_tensor_head(const mw_array *array, size_t size,
                                   uint8_t out[MW_TENSOR_HEAD_MAX]);

/* Reads the start of a tensor value that mw_value_encode wrote, and leaves `input` at the elements,
 * which need not all be there. */
MW_CHECK mw_status mw_value_decode_tensor_head(mw_bytes *input, mw_array *array, mw_error *err);

#endif
