#include "api/wire.h"

bool mw_wire_read_varint(mw_bytes *input, uint64_t *value) {
    uint64_t result = 0;
    for (size_t i = 0; i < input->size && i < MW_VARINT_MAX; i++) {
        result |= (uint64_t)(input->data[i] & 0x7f) << (7 * i);
        if (input->data[i] < 0x80) {
            *value = result;
            input->data += i + 1;
            input->size -= i + 1;
            return true;
        }
    }
    return false;
}

static bool read_fixed(mw_bytes *input, size_t size, uint64_t *value) {
    if (input->size < size)
        return false;
    *value = 0;
    for (size_t i = 0; i < size; i++)
        *value |= (uint64_t)input->data[i] << (8 * i);
    input->data += size;
    input->size -= size;
    return true;
}

bool mw_wire_read_head(mw_bytes *input, mw_field *field) {
    uint64_t tag;
    if (!mw_wire_read_varint(input, &tag) || tag < 8 || tag > UINT32_MAX)
        return false;
    *field = (mw_field){.number = (uint32_t)(tag >> 3), .type = (mw_wire_type)(tag & 7)};
    switch (field->type) {
    case MW_WIRE_VARINT:
    case MW_WIRE_BYTES:
        return mw_wire_read_varint(input, &field->scalar);
    case MW_WIRE_FIXED64:
        return read_fixed(input, 8, &field->scalar);
    case MW_WIRE_FIXED32:
        return read_fixed(input, 4, &field->scalar);
    }
    return false;
}

bool mw_wire_read_field(mw_bytes *input, mw_field *field) {
    if (!mw_wire_read_head(input, field))
        return false;
    if (field->type != MW_WIRE_BYTES)
        return true;
    if (field->scalar > input->size)
        return false;
    field->bytes = (mw_bytes){input->data, field->scalar};
    input->data += field->scalar;
    input->size -= field->scalar;
    return true;
}

uint8_t *mw_wire_put_varint(uint8_t *out, uint64_t value) {
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

uint8_t *mw_wire_put_head(uint8_t *out, uint32_t number, mw_wire_type type, uint64_t scalar) {
    return mw_wire_put_varint(mw_wire_put_varint(out, (uint64_t)number << 3 | type), scalar);
}

static void append_head(mw_vector *buffer, uint32_t number, mw_wire_type type, uint64_t scalar) {
    uint8_t head[MW_FIELD_HEAD_MAX];
    mw_vector_append(buffer, head, (size_t)(mw_wire_put_head(head, number, type, scalar) - head));
}

void mw_wire_append_varint(mw_vector *buffer, uint32_t number, uint64_t value) {
    append_head(buffer, number, MW_WIRE_VARINT, value);
}

void mw_wire_append_bytes(mw_vector *buffer, uint32_t number, const void *data, size_t size) {
    append_head(buffer, number, MW_WIRE_BYTES, size);
    mw_vector_append(buffer, data, size);
}
