/* One message, from its handler's start to its reply. */
#include "api/class_info.h"
#include "api/clock.h"
#include "api/status.h"
#include "api/value_codec.h"
#include "server/proc/actor.h"

#include <string.h>

struct mw_message {
    mw_actor *actor;
    const mw_record *head;
    mw_value *argument;
    bool replied;
};

static mw_record answer(const mw_message *message, mw_record_kind kind, size_t size) {
    return (mw_record){.kind = (uint16_t)kind,
                       .size = (uint32_t)size,
                       .sender = message->head->sender,
                       .sequence = message->head->sequence};
}

static void await_reader(mw_actor *actor) {
    while (actor->parts_in_flight >= MW_PARTS_IN_FLIGHT)
        mw_actor_pump(actor, MW_NEVER);
    actor->parts_in_flight++;
}

static void send_whole(const mw_message *message, mw_status code, const void *payload,
                       size_t size) {
    mw_actor *actor = message->actor;
    mw_record record = answer(message, MW_RECORD_REPLY, size);
    record.code = (uint16_t)code;
    actor->unpaced_bytes += size;
    if (actor->unpaced_bytes >= MW_CHUNK_SIZE) {
        actor->unpaced_bytes = 0;
        record.credit = 1;
        await_reader(actor);
    }
    mw_actor_send(actor, &record, payload);
}

typedef struct large_reply {
    mw_message *message;
    uint64_t total;
} large_reply;

static mw_status send_part(void *context, mw_bytes part, mw_error *err) {
    (void)err;
    const large_reply *reply = context;
    mw_actor *actor = reply->message->actor;
    await_reader(actor);
    mw_record record = answer(reply->message, MW_RECORD_PART, part.size);
    record.total = reply->total;
    mw_actor_send(actor, &record, part.data);
    return MW_OK;
}

static mw_status send_value(mw_message *message, const mw_value *value, mw_error *err) {
    if (value->encoded_size > MW_INLINE_MAX)
        return mw_value_encode_chunks(value, send_part,
                                      &(large_reply){message, value->encoded_size}, err);
    mw_vector *scratch = &message->actor->scratch;
    scratch->size = 0;
    if (!mw_vector_extend(scratch, value->encoded_size)) {
        mw_vector_clear(scratch);
        return MW_FAIL_MEMORY(err);
    }
    mw_value_encode(value, scratch->data);
    send_whole(message, MW_OK, scratch->data, scratch->size);
    return MW_OK;
}

mw_status mw_message_reply(mw_message *message, mw_error *err, const char *format, ...) {
    if (message->head->kind != MW_RECORD_CALL)
        return MW_OK;
    if (message->replied)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the handler replied twice");
    mw_value *value;
    va_list arguments;
    va_start(arguments, format);
    mw_status status =
        mw_value_vcreate(&value, (mw_backing){.borrowed = true}, err, format, arguments);
    va_end(arguments);
    if (status == MW_OK)
        status = send_value(message, value, err);
    mw_value_destroy(value);
    message->replied = status == MW_OK;
    return status;
}

static mw_status decode_argument(const mw_letter *letter, mw_value **argument, mw_error *err) {
    mw_blob *blob = letter->argument;
    if (!blob)
        return MW_FAIL(err, MW_NO_MEMORY, "no memory for an argument of %llu bytes",
                       (unsigned long long)letter->head.total);
    if (letter->overrun)
        return MW_FAIL(err, MW_PROTOCOL_ERROR, "chunks brought more than the argument's size");
    return mw_value_decode((mw_bytes){blob->data, blob->size}, (mw_backing){.blob = blob}, argument,
                           err);
}

/* A handler may return a code without filling `err`, or fill it carelessly. */
static mw_status run_handler(mw_handler *handler, mw_message *message, mw_error *err) {
    err->message[0] = '\0';
    mw_status status = handler(message->actor->state, message, err);
    if (status == MW_OK)
        return MW_OK;
    err->message[sizeof err->message - 1] = '\0';
    if (strcmp(mw_status_name(status), "unknown") == 0)
        status = MW_HANDLER_ERROR;
    if (!err->message[0])
        return MW_FAIL(err, status, "the handler returned %s", mw_status_name(status));
    return err->code = status;
}

mw_status mw_actor_handle(mw_actor *actor, const mw_endpoint *endpoint, mw_letter *letter,
                          mw_error *err) {
    mw_message message = {.actor = actor, .head = &letter->head};
    mw_status status = decode_argument(letter, &message.argument, err);
    if (status == MW_OK)
        status = mw_argument_check(endpoint->name, endpoint->argument, message.argument, err);
    actor->current = letter;
    if (status == MW_OK)
        status = run_handler(endpoint->handler, &message, err);
    actor->current = NULL;
    mw_value_destroy(message.argument);
    if (letter->head.kind != MW_RECORD_CALL || message.replied)
        return status;
    send_whole(&message, status, err->message, status ? strlen(err->message) : 0);
    return MW_OK;
}

const mw_value *mw_message_get_argument(const mw_message *message) {
    return message->argument;
}

mw_status mw_message_read(const mw_message *message, mw_error *err, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    mw_status status = mw_value_vread(message->argument, err, format, arguments);
    va_end(arguments);
    return status == MW_OK || !err ? status
                                   : MW_FAIL(err, status, "bad argument: %s", err->message);
}

bool mw_message_cancelled(mw_message *message) {
    mw_actor_take_withdrawals(message->actor);
    return message->actor->current->abandoned;
}

uint32_t mw_message_rank(const mw_message *message) {
    return message->head->rank;
}

uint32_t mw_message_size(const mw_message *message) {
    return message->head->count;
}

mw_actor *mw_message_get_actor(const mw_message *message) {
    return message->actor;
}
