/* A channel's sending ends. */
#include "api/reference.h"
#include "api/status.h"
#include "api/value_codec.h"
#include "client/sdk/receiver.h"
#include "client/sdk/reply.h"

#include <stdlib.h>

struct mw_port {
    mw_referent referent;
    mw_client *client;
    Pb__PortKind kind;
    mw_reply *reply; /* if it was taken from a message; it then needs no address and no pipe */
    Pb__Address address;

    pthread_mutex_t sending; /* keeps a value's pieces together, and guards the next two */
    bool used;
    bool dialled; /* with success */
    mw_pipe pipe; /* the one that came with the channel dials when it first sends */
};

static const mw_pipe_handler handler = {0};

static mw_status refer(const mw_referent *referent, mw_value **value, mw_error *err) {
    const mw_port *port = (const mw_port *)referent;
    Pb__Address address = port->address;
    if (port->reply)
        MW_TRY(mw_reply_get_address(port->reply, &address, err));
    Pb__PortReference reference = PB__PORT_REFERENCE__INIT;
    reference.address = &address;
    reference.kind = port->kind;
    return mw_reference_create(value, MW_PORT, &reference.base, err);
}

static mw_port *create(mw_client *client, Pb__PortKind kind) {
    mw_port *port = malloc(sizeof *port);
    if (port)
        *port = (mw_port){.referent = MW_REFERENT(MW_PORT, refer),
                          .client = mw_session_retain(client),
                          .kind = kind,
                          .sending = PTHREAD_MUTEX_INITIALIZER};
    return port;
}

mw_port *mw_port_create_for_reply(mw_client *client, mw_reply *reply) {
    mw_port *port = create(client, PB__PORT_KIND__PORT_KIND_REPLY);
    if (port)
        port->reply = reply;
    return port;
}

void mw_port_destroy(mw_port *port) {
    if (!port)
        return;
    mw_session_lock(port->client);
    const mw_error *failure = port->client->actor_failure;
    mw_pipe_close(&port->pipe,
                  failure ? failure : &(mw_error){MW_STOPPED, "its handle was destroyed"});
    mw_session_unlock(port->client);
    if (port->reply)
        mw_reply_release(port->reply);
    mw_session_release(port->client);
    pthread_mutex_destroy(&port->sending);
    free(port);
}

static mw_status open_channel(mw_client *client, mw_port *port, mw_receiver *receiver,
                              mw_error *err) {
    if (!port || !receiver)
        return MW_FAIL_MEMORY(err);
    receiver->once = port->kind == PB__PORT_KIND__PORT_KIND_ONCE;
    mw_session_lock(client);
    mw_status status = mw_receiver_open(receiver, client, err);
    mw_session_unlock(client);
    port->address = receiver->address;
    return status;
}

mw_status mw_channel_create(mw_client *client, mw_shots shots, mw_port **port,
                            mw_receiver **receiver, mw_error *err) {
    *port = NULL;
    *receiver = NULL;
    if (!client)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the client is NULL");
    if ((unsigned)shots > MW_ONE_SHOT)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%d is not an mw_shots", (int)shots);
    mw_port *sending = create(client, shots ? PB__PORT_KIND__PORT_KIND_ONCE
                                            : PB__PORT_KIND__PORT_KIND_UNSPECIFIED);
    mw_receiver *receiving = calloc(1, sizeof *receiving);
    mw_status status = open_channel(client, sending, receiving, err);
    if (status != MW_OK) {
        mw_port_destroy(sending);
        free(receiving);
        return status;
    }
    mw_session_retain(client);
    *port = sending;
    *receiver = receiving;
    return MW_OK;
}

static mw_status dial(mw_port *port, mw_error *err) {
    mw_error cause;
    mw_session_lock(port->client);
    mw_status status = mw_pipe_dial(&port->pipe, port->client, &port->address, &handler, &cause);
    mw_session_unlock(port->client);
    port->dialled = status == MW_OK;
    return status == MW_OK ? MW_OK
                           : MW_FAIL(err, status, "cannot open the port: %s", cause.message);
}

mw_status mw_port_open(mw_client *client, const mw_value *reference, mw_port **out, mw_error *err) {
    *out = NULL;
    if (!client)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the client is NULL");
    mw_arena arena;
    Pb__PortReference *read;
    mw_status status = mw_reference_read(reference, MW_PORT, &arena, &read, err);
    mw_port *port = status == MW_OK ? create(client, read->kind) : NULL;
    if (port)
        port->address = mw_pipe_copy_address(read->address);
    mw_arena_clear(&arena);
    MW_TRY(status);
    status = port ? dial(port, err) : MW_FAIL_MEMORY(err);
    if (status == MW_OK)
        *out = port;
    else
        mw_port_destroy(port);
    return status;
}

typedef struct sending {
    mw_port *port;
    const mw_error *failure;
    uint64_t size;
    bool begun;
} sending;

static mw_status send_piece(void *context, mw_bytes data, mw_error *err) {
    sending *self = context;
    mw_pipe *pipe = &self->port->pipe;
    Pb__Pipe frame = mw_pipe_begin(pipe, PB__PIPE__KIND_VALUE_SIZE);
    frame.value_size = self->size;
    mw_session_lock(pipe->client);
    mw_status status = mw_pipe_await_room(pipe, err);
    if (status == MW_OK && self->failure)
        mw_pipe_send_failure(pipe, self->failure);
    else if (status == MW_OK)
        mw_pipe_send(pipe, &frame, data);
    else if (self->begun) /* the receiver must not take the next value for the rest of this one */
        mw_pipe_close(pipe, &(mw_error){MW_MAILBOX_FULL, "a value was given up midway"});
    mw_session_unlock(pipe->client);
    self->begun = true;
    return status;
}

static mw_status send_on_pipe(mw_port *port, const mw_value *value, const mw_error *failure,
                              mw_error *err) {
    uint8_t small[1024];
    sending out = {port, failure, value ? value->encoded_size : 0, false};
    if (port->used && port->kind != PB__PORT_KIND__PORT_KIND_UNSPECIFIED)
        return MW_FAIL(err, MW_STOPPED, "the one-shot port has been used");
    if (!port->dialled)
        MW_TRY(dial(port, err));
    if (value && out.size <= sizeof small)
        mw_value_encode(value, small);
    mw_error cause;
    mw_status status = out.size <= sizeof small
                           ? send_piece(&out, (mw_bytes){small, out.size}, &cause)
                           : mw_value_encode_chunks(value, send_piece, &out, &cause);
    port->used |= status == MW_OK;
    return status == MW_OK ? MW_OK
                           : MW_FAIL(err, status, "cannot send to the port: %s", cause.message);
}

static mw_status deliver(mw_port *port, const mw_value *value, const mw_error *failure,
                         mw_error *err) {
    if (!port)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the port is NULL");
    MW_TRY(mw_value_refuse_reply_ports(value, "a value that is sent to a port", err));
    if (port->reply)
        return mw_reply_answer(port->reply, value, failure, err);
    pthread_mutex_lock(&port->sending);
    mw_status status = send_on_pipe(port, value, failure, err);
    pthread_mutex_unlock(&port->sending);
    return status;
}

mw_status mw_port_send(mw_port *port, mw_error *err, const char *format, ...) {
    mw_value *value;
    va_list arguments;
    va_start(arguments, format);
    mw_status status =
        mw_value_vcreate(&value, (mw_backing){.borrowed = true}, err, format, arguments);
    va_end(arguments);
    if (status == MW_OK)
        status = deliver(port, value, NULL, err);
    mw_value_destroy(value);
    return status;
}

mw_status mw_port_fail(mw_port *port, const mw_error *failure, mw_error *err) {
    mw_error own;
    if (!failure || failure->code == MW_OK)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the failure has no code");
    mw_error_set(&own, failure->code, "%.*s", (int)sizeof own.message - 1, failure->message);
    return deliver(port, NULL, &own, err);
}
