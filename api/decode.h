/* Unpacking bytes that came from outside. Nothing else may call protobuf-c's unpack. */
#ifndef MW_API_DECODE_H
#define MW_API_DECODE_H

#include "api/arena.h"
#include "api/vector.h"

#include <milkweed/status.h>
#include <protobuf-c/protobuf-c.h>

/* Unpacks a message into `arena`, which this initialises, with a budget that follows the input's
 * size, and which the caller clears whatever the outcome. `message` points to a pointer of the
 * descriptor's type.
 *
 * protobuf-c has no depth limit, accepts any bytes as a string and cuts one at a NUL, so a scan
 * refuses those first. */
MW_CHECK mw_status mw_decode(const ProtobufCMessageDescriptor *descriptor, mw_bytes input,
                             mw_arena *arena, void *message, mw_error *err);

/* Appends the message's encoding. */
void mw_encode(mw_vector *buffer, const ProtobufCMessage *message);

/* protobuf-c's structs have no const, though packing changes nothing. */
static inline ProtobufCBinaryData mw_binary(mw_bytes bytes) {
    return (ProtobufCBinaryData){.len = bytes.size, .data = (uint8_t *)bytes.data};
}

static inline mw_bytes mw_binary_bytes(ProtobufCBinaryData binary) {
    return (mw_bytes){binary.data, binary.len};
}

#endif
