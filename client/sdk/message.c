#include "client/sdk/message.h"

#include "api/limits.h"
#include "api/status.h"
#include "api/value_codec.h"
#include "client/sdk/session.h"

#include <stdlib.h>

typedef struct sending {
    const mw_mesh *actors;
    const char *endpoint;
    const mw_call_options *options;
    mw_future *future;
    mw_pb_target target;
    uint64_t sequence;
} sending;

static mw_status send_request(const sending *out, Pb__Request *request, size_t payload_size,
                              mw_bytes data, mw_error *err) {
    const mw_mesh *whole = out->actors->whole;
    mw_client *client = whole->client;
    mw_future *future = request->kind_case == PB__REQUEST__KIND_CALL ? out->future : NULL;
    mw_session_lock(client);
    mw_status status = mw_accounts_charge(client, whole->id, mw_shape_count(&whole->shape),
                                          &out->actors->shape.region,
                                          MW_MESSAGE_COST + payload_size, out->future, err);
    if (status == MW_OK)
        status = mw_session_send(client, request, data, future, err);
    if (status == MW_OK && !out->future)
        client->last_cast = request->sequence;
    mw_session_unlock(client);
    return status;
}

static mw_status send_head(sending *out, mw_bytes argument, uint64_t argument_size, mw_error *err) {
    Pb__CallRequest call = PB__CALL_REQUEST__INIT;
    Pb__CastRequest cast = PB__CAST_REQUEST__INIT;
    Pb__Request request = PB__REQUEST__INIT;
    call.target = cast.target = mw_mesh_to_target(out->actors, &out->target);
    call.endpoint = cast.endpoint = (char *)out->endpoint;
    call.argument = cast.argument = mw_binary(argument);
    call.reducer = (Pb__Reducer)out->options->reducer;
    /* Replies that a host was holding for the others would be lost to a deadline. */
    call.eager = out->options->eager || out->options->timeout > 0;
    request.argument_size = argument_size;
    request.kind_case = out->future ? PB__REQUEST__KIND_CALL : PB__REQUEST__KIND_CAST;
    if (out->future)
        request.call = &call;
    else
        request.cast = &cast;
    MW_TRY(send_request(out, &request, argument.size, (mw_bytes){0}, err));
    out->sequence = request.sequence;
    return MW_OK;
}

static mw_status send_whole(sending *out, const mw_value *argument, mw_error *err) {
    uint8_t small[1024];
    size_t size = argument->encoded_size;
    uint8_t *encoded = size <= sizeof small ? small : malloc(size);
    if (!encoded)
        return MW_FAIL_MEMORY(err);
    mw_value_encode(argument, encoded);
    mw_status status = send_head(out, (mw_bytes){encoded, size}, 0, err);
    if (encoded != small)
        free(encoded);
    return status;
}

/* The head waits for the first chunk, so that a failure to begin leaves no unfinished message. */
typedef struct chunked {
    sending *out;
    uint64_t size;
} chunked;

static mw_status send_chunk(void *context, mw_bytes data, mw_error *err) {
    const chunked *self = context;
    sending *out = self->out;
    if (!out->sequence)
        MW_TRY(send_head(out, (mw_bytes){0}, self->size, err));
    Pb__Chunk chunk = PB__CHUNK__INIT;
    chunk.target = &out->target.target;
    chunk.request = out->sequence;
    chunk.cast = !out->future;
    Pb__Request request = PB__REQUEST__INIT;
    request.kind_case = PB__REQUEST__KIND_CHUNK;
    request.chunk = &chunk;
    return send_request(out, &request, data.size, data, err);
}

mw_status mw_message_send(const mw_mesh *actors, const char *endpoint,
                          const mw_call_options *options, mw_future *future, mw_error *err,
                          const char *format, va_list arguments) {
    const mw_mesh *whole = actors->whole;
    sending out = {.actors = actors, .endpoint = endpoint, .options = options, .future = future};
    mw_value *argument;
    uint32_t index;
    MW_TRY(mw_class_info_find(&whole->class, endpoint, &index, err));
    MW_TRY(mw_value_vcreate(&argument, (mw_backing){.borrowed = true}, err, format, arguments));
    mw_status status =
        mw_argument_check(endpoint, whole->class.endpoints[index]->argument, argument, err);
    if (status == MW_OK)
        status = argument->encoded_size <= MW_INLINE_MAX
                     ? send_whole(&out, argument, err)
                     : mw_value_encode_chunks(argument, send_chunk,
                                              &(chunked){&out, argument->encoded_size}, err);
    mw_value_destroy(argument);
    /* Once a call has left, its future tells how it went. */
    return future && out.sequence ? MW_OK : status;
}

mw_status mw_cast(const mw_mesh *actors, const char *endpoint, mw_error *err, const char *format,
                  ...) {
    if (!actors)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the mesh is NULL");
    va_list arguments;
    va_start(arguments, format);
    mw_status status =
        mw_message_send(actors, endpoint, &(mw_call_options){0}, NULL, err, format, arguments);
    va_end(arguments);
    return status;
}
