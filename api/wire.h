/* Protobuf's wire format, field by field: for what protobuf-c cannot do safely or without a copy.
 */
#ifndef MW_API_WIRE_H
#define MW_API_WIRE_H

#include "api/vector.h"

typedef enum mw_wire_type {
    MW_WIRE_VARINT = 0,
    MW_WIRE_FIXED64 = 1,
    MW_WIRE_BYTES = 2,
    MW_WIRE_FIXED32 = 5,
} mw_wire_type;

typedef struct mw_field {
    uint32_t number;
    mw_wire_type type;
    uint64_t scalar; /* the value, or the length of `bytes` */
    mw_bytes bytes;
} mw_field;

#define MW_VARINT_MAX 10
#define MW_FIELD_HEAD_MAX (5 + MW_VARINT_MAX)

/* These take their item from the front of `input`, and return false if it is malformed or cut
 * short. mw_wire_read_head stops before a field's bytes, which need not be there. */
bool mw_wire_read_varint(mw_bytes *input, uint64_t *value);
bool mw_wire_read_head(mw_bytes *input, mw_field *field);
bool mw_wire_read_field(mw_bytes *input, mw_field *field);

static inline size_t mw_varint_size(uint64_t value) {
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

/* The size of a length-delimited field whose number is below 16. */
static inline size_t mw_field_size(size_t length) {
    return 1 + mw_varint_size(length) + length;
}

/* These return the end of what they wrote. A head is a tag and then a varint value or a length. */
uint8_t *mw_wire_put_varint(uint8_t *out, uint64_t value);
uint8_t *mw_wire_put_head(uint8_t *out, uint32_t number, mw_wire_type type, uint64_t scalar);

void mw_wire_append_varint(mw_vector *buffer, uint32_t number, uint64_t value);
void mw_wire_append_bytes(mw_vector *buffer, uint32_t number, const void *data, size_t size);

#endif
