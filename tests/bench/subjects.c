/* The class "subject", for the benchmarks. What it measures, it measures itself. */
#include "api/clock.h"

#include <milkweed/actor_client.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SECONDS 0.5

typedef struct subject {
    mw_client *client;
    int64_t bytes;
    uint8_t *memory;
    mw_buffer *buffer;
} subject;

/* Takes 4 ms for each MiB, which is slower than the network. */
static mw_status sink(void *state, mw_message *message, mw_error *err) {
    const void *data;
    size_t size;
    MW_TRY(mw_message_read(message, err, "b", &data, &size));
    usleep(size < (1 << 30) ? (useconds_t)(size * 4000 >> 20) : 0);
    return mw_message_reply(message, err, "I", ((subject *)state)->bytes += (int64_t)size);
}

static mw_status echo(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(message, err, "v", mw_message_get_argument(message));
}

static mw_status tell_pid(void *state, mw_message *message, mw_error *err) {
    (void)state;
    return mw_message_reply(message, err, "i", (int)getpid());
}

typedef mw_status action(void *context, mw_error *err);

/* Replies with the seconds that one action takes, after one that warms up. */
static mw_status reply_with_time(mw_message *message, action *act, void *context, mw_error *err) {
    MW_TRY(act(context, err));
    int64_t start = mw_now(), count = 0;
    for (int64_t end = mw_deadline(SECONDS); count < 3 || mw_now() < end; count++)
        MW_TRY(act(context, err));
    return mw_message_reply(message, err, "f",
                            (double)(mw_now() - start) / MW_SECOND / (double)count);
}

static const char small[64];

static mw_status call_once(void *mesh, mw_error *err) {
    return mw_await(mw_call(mesh, "echo", "b", small, sizeof small), err);
}

static mw_status cast_many(void *mesh, mw_error *err) {
    for (int i = 0; i < 10000; i++)
        MW_TRY(mw_cast(mesh, "echo", err, "b", small, sizeof small));
    return mw_await(mw_barrier(mesh), err);
}

static mw_status time_messages(void *state, mw_message *message, mw_error *err) {
    const mw_value *reference;
    bool casts;
    mw_mesh *mesh;
    MW_TRY(mw_message_read(message, err, "[M, t]", &reference, &casts));
    MW_TRY(mw_await_mesh(mw_mesh_open(((subject *)state)->client, reference), &mesh, err));
    mw_status status = reply_with_time(message, casts ? cast_many : call_once, mesh, err);
    mw_mesh_destroy(mesh);
    return status;
}

static mw_status renew(subject *self, size_t size, mw_error *err) {
    mw_buffer_destroy(self->buffer);
    free(self->memory);
    self->buffer = NULL;
    self->memory = calloc(1, size);
    return self->memory ? MW_OK : MW_FAIL(err, MW_NO_MEMORY, "out of memory");
}

static mw_status offer(void *state, mw_message *message, mw_error *err) {
    subject *self = state;
    int size;
    bool allocated;
    MW_TRY(mw_message_read(message, err, "[i, t]", &size, &allocated));
    MW_TRY(renew(self, (size_t)size, err));
    MW_TRY(allocated
               ? mw_buffer_allocate(self->client, (size_t)size, MW_READ_ONLY, &self->buffer, err)
               : mw_buffer_export(self->client, self->memory, (size_t)size, MW_READ_ONLY,
                                  &self->buffer, err));
    memset(mw_buffer_get_data(self->buffer), 7, (size_t)size);
    return mw_message_reply(message, err, "B", self->buffer);
}

static mw_status read_once(void *context, mw_error *err) {
    const subject *self = context;
    size_t size = mw_buffer_size(self->buffer);
    self->memory[size - 1] = 0;
    MW_TRY(mw_await(mw_buffer_read(self->buffer, 0, self->memory, size), err));
    return self->memory[size - 1] == 7 ? MW_OK
                                       : MW_FAIL(err, MW_INTERNAL, "the bytes did not come");
}

static mw_status time_read(void *state, mw_message *message, mw_error *err) {
    subject *self = state;
    const mw_value *reference;
    int size;
    MW_TRY(mw_message_read(message, err, "[B, i]", &reference, &size));
    MW_TRY(renew(self, (size_t)size, err));
    MW_TRY(mw_buffer_open(self->client, reference, &self->buffer, err));
    return reply_with_time(message, read_once, self, err);
}

static mw_status init(void *state, mw_message *message, mw_error *err) {
    (void)err;
    ((subject *)state)->client = mw_message_get_client(message);
    return MW_OK;
}

static void cleanup(void *state) {
    mw_buffer_destroy(((subject *)state)->buffer);
    free(((subject *)state)->memory);
}

#define ANY(function) MW_ENDPOINT(function, "", "")
static const mw_endpoint endpoints[] = {
    ANY(sink), ANY(echo), ANY(tell_pid), ANY(time_messages), ANY(offer), ANY(time_read), {0}};
static const mw_class subject_class = {"subject", sizeof(subject), init, cleanup,
                                       .endpoints = endpoints};

MW_MODULE(&subject_class);
