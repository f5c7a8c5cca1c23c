#include "server/modules/engine/fetch.h"

#include "api/block.h"
#include "api/limits.h"
#include "api/status.h"
#include "server/proc/tensor_reply.h"

#include <milkweed/actor_client.h>
#include <stdlib.h>

/* A few fit in a port's credit, and one has several rows of a large matrix. */
#define PIECE_SIZE (2 * MW_MIB)

typedef struct reading {
    mw_engine *engine;
    mw_message *message;
    uint64_t number;
    mw_array shard;
    int64_t first, count; /* of what is yet to go */
    uint8_t *stage;
} reading;

static mw_status next_piece(void *context, mw_bytes *piece, mw_error *err) {
    reading *self = context;
    int64_t count = mw_count_piece(self->shard.dtype, self->count, PIECE_SIZE);
    size_t size = (size_t)count * mw_dtype_size(self->shard.dtype);
    if (mw_message_cancelled(self->message))
        return MW_FAIL(err, MW_CANCELLED, "the fetch was cancelled");
    if (!self->stage && !(self->stage = malloc(size + 1)))
        return MW_FAIL_MEMORY(err);
    MW_TRY(mw_engine_read(self->engine, self->number, self->first, count, self->stage, err));
    self->first += count;
    self->count -= count;
    *piece = (mw_bytes){self->stage, size};
    return MW_OK;
}

static mw_status reply(reading *self, mw_array layout, mw_error *err) {
    mw_bytes only;
    if (mw_count_piece(layout.dtype, self->count, PIECE_SIZE) < self->count)
        return mw_message_reply_in_pieces(self->message, &layout, next_piece, self, err);
    MW_TRY(next_piece(self, &only, err));
    layout.data = only.data;
    return mw_message_reply(self->message, err, "T", &layout);
}

static mw_status send_all(reading *self, mw_port *port, mw_error *err) {
    mw_dtype dtype = self->shard.dtype;
    mw_array sizes = {MW_INT64, 1, {(int64_t)self->shard.dims}, self->shard.sizes};
    MW_TRY(mw_port_send(port, err, "{dtype: i, sizes: T}", (int)dtype, &sizes));
    while (self->count) {
        mw_bytes piece;
        MW_TRY(next_piece(self, &piece, err));
        mw_array elements = {dtype, 1, {(int64_t)(piece.size / mw_dtype_size(dtype))}, piece.data};
        MW_TRY(mw_port_send(port, err, "T", &elements));
    }
    return MW_OK;
}

static mw_status send_to(reading *self, const mw_value *reference, double patience, mw_error *err) {
    mw_client *client = mw_message_get_client(self->message);
    mw_port *port;
    mw_client_set_patience(client, patience);
    MW_TRY(mw_port_open(client, reference, &port, err));
    mw_status status = send_all(self, port, err);
    mw_port_destroy(port);
    return status;
}

static mw_status prepare(reading *self, mw_error *err) {
    MW_TRY(mw_engine_describe(self->engine, self->number, &self->shard, err));
    return mw_range_check(mw_count_elements(self->shard.dims, self->shard.sizes), self->first,
                          &self->count, err);
}

mw_status mw_serve_fetch(mw_engine *engine, uint64_t number, mw_message *message, mw_error *err) {
    reading self = {engine, message, number, .count = -1};
    MW_TRY(prepare(&self, err));
    mw_status status = reply(&self, self.shard, err);
    free(self.stage);
    return status;
}

mw_status mw_serve_read(mw_engine *engine, double patience, mw_message *message, mw_error *err) {
    reading self = {engine, message, .count = -1};
    const mw_value *port = NULL;
    int64_t number;
    MW_TRY(mw_message_read(message, err, MW_READ_FORMAT, &number, &self.first, &self.count, &port));
    if (number < 0)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a tensor's number is not negative");
    self.number = (uint64_t)number;
    MW_TRY(prepare(&self, err));
    mw_status status = port
                           ? send_to(&self, port, patience, err)
                           : reply(&self, (mw_array){self.shard.dtype, 1, {self.count}, NULL}, err);
    free(self.stage);
    return status;
}
