/* What the ends of a pipe and the routers between them must agree on. */
#ifndef MW_API_PIPE_H
#define MW_API_PIPE_H

#include "api/limits.h"
#include "api/table.h"

#include <milkweed/v1/pipe.pb-c.h>
#include <stdbool.h>

typedef struct mw_pipe_key {
    uint64_t opener, number;
} mw_pipe_key;

static inline Pb__Pipe mw_pipe_frame(mw_pipe_key key, bool back, Pb__Pipe__KindCase kind) {
    Pb__Pipe frame = PB__PIPE__INIT;
    frame.opener = key.opener;
    frame.number = key.number;
    frame.back = back;
    frame.kind_case = kind;
    return frame;
}

/* A copy that does not point into what it was decoded from. */
static inline Pb__Address mw_pipe_copy_address(const Pb__Address *given) {
    Pb__Address address = *given;
    address.base = (ProtobufCMessage)PROTOBUF_C_MESSAGE_INIT(&pb__address__descriptor);
    return address;
}

static inline uint64_t mw_pipe_cost(const Pb__Pipe *frame, size_t data_size) {
    Pb__Pipe__KindCase kind = frame->kind_case;
    if (kind == PB__PIPE__KIND_DIAL || kind == PB__PIPE__KIND_CREDIT ||
        kind == PB__PIPE__KIND_CLOSE)
        return 0;
    return MW_MESSAGE_COST + data_size +
           (kind == PB__PIPE__KIND_FAILURE ? strlen(frame->failure->message) : 0);
}

#endif
