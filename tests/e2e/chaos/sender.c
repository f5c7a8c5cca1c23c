#include "sender.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 60,
    SHIFTS = 251
};

static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static int journal;
static uint8_t padding[PADDING_MAX + SHIFTS];

static void prepare(void) {
    const char *path = getenv("CHAOS_JOURNAL");
    if (!path || (journal = open(path, O_WRONLY | O_APPEND | O_CLOEXEC)) < 0)
        abort();
    for (size_t i = 0; i < SHIFTS; i++)
        padding[i] = (uint8_t)i;
    for (size_t i = SHIFTS; i + SHIFTS <= sizeof padding; i += SHIFTS)
        memcpy(padding + i, padding, SHIFTS);
    size_t rest = sizeof padding % SHIFTS;
    memcpy(padding + sizeof padding - rest, padding, rest);
}

void note(const char *format, ...) {
    char line[sizeof(mw_error) + 256];
    va_list arguments;
    pthread_once(&prepared, prepare);
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    size_t size = strcspn(line, "\n");
    line[size++] = '\n';
    if (write(journal, line, size) != (ssize_t)size)
        abort();
}

const uint8_t *padding_for(int number) {
    pthread_once(&prepared, prepare);
    return padding + number % SHIFTS;
}

uint32_t sender_draw(sender *self, uint32_t bound) {
    return (uint32_t)nrand48(self->random) % bound;
}

/* Some go in chunks, and a few of those in a row use up the credit. */
static int draw_size(sender *self) {
    uint32_t lot = sender_draw(self, 400);
    return (int)sender_draw(self, lot == 0 ? PADDING_MAX : lot < 10 ? 300000 : 100);
}

static void note_outcome(const sender *self, const char *what, int number, mw_status status,
                         const mw_error *err) {
    note("%s %s %d %s %s", what, self->name, number, mw_status_name(status),
         status == MW_OK ? "" : err->message);
}

static bool is_answer(const mw_value *reply, int number, uint32_t rank) {
    int echo, own_rank;
    const void *data;
    size_t size;
    return mw_value_read(reply, NULL, "[i, i, b]", &echo, &own_rank, &data, &size) == MW_OK &&
           echo == number && own_rank == (int)rank &&
           (!size || memcmp(data, padding_for(number), size) == 0);
}

static void collect(const sender *self, pending_call *call) {
    mw_error err;
    if (!call->future)
        return;
    mw_status status = mw_future_wait(call->future, MW_FOREVER, &err);
    const mw_value_mesh *replies = mw_future_get_values(call->future);
    for (uint32_t i = 0; i < call->count; i++) {
        const mw_value *reply = NULL;
        if (replies)
            status = mw_value_mesh_get(replies, i, &reply, &err);
        if (status == MW_OK && !is_answer(reply, call->number, call->first + i))
            note("wrong %s %d has another's reply, or a torn one", self->name, call->number);
        note("reply %s %d %u %s %s", self->name, call->number, call->first + i,
             mw_status_name(status), status == MW_OK ? "" : err.message);
    }
    mw_future_destroy(call->future);
    call->future = NULL;
}

/* Numbers a message, and gives its slice. */
static mw_mesh *aim(sender *self, const char *kind, const target *to, uint32_t breadth,
                    pending_call *message) {
    char on[64] = "";
    mw_mesh *slice;
    uint32_t each = mw_shape_count(mw_mesh_get_shape(to->mesh)) / 2;
    if (breadth < 2)
        snprintf(on, sizeof on, "host=%u,gpu=%u:%u", sender_draw(self, 2), breadth ? 0 : each - 1,
                 each);
    if (mw_mesh_slice(to->mesh, on, &slice, NULL) != MW_OK)
        abort();
    *message = (pending_call){NULL, ++self->number, mw_mesh_base_rank(slice, 0),
                              mw_shape_count(mw_mesh_get_shape(slice))};
    note("%s %s %d %s %u %u", kind, self->name, self->number, to->name, message->first,
         message->count);
    return slice;
}

static pending_call *make_room(sender *self) {
    pending_call *call = &self->calls[self->next_call++ % SENDER_WINDOW];
    collect(self, call);
    return call;
}

static void cast(sender *self, const target *to) {
    mw_error err;
    mw_mesh *slice = aim(self, "cast", to, sender_draw(self, 3), &(pending_call){0});
    mw_status status = mw_cast(slice, "take", &err, "{from: s, number: i, padding: b}", self->name,
                               self->number, padding_for(self->number), (size_t)draw_size(self));
    if (status != MW_OK)
        note_outcome(self, "unsent", self->number, status, &err);
    mw_mesh_destroy(slice);
}

static void call(sender *self, const target *to) {
    pending_call *call = make_room(self);
    mw_mesh *slice = aim(self, "call", to, sender_draw(self, 3), call);
    mw_call_options options = {.size = sizeof options, .eager = sender_draw(self, 2)};
    int pause_ms = sender_draw(self, 100) ? 0 : (int)sender_draw(self, 200);
    int reply_size = draw_size(self);
    call->future = mw_call_with(
        slice, "take", &options, "{from: s, number: i, padding: b, reply: i, pause: i}", self->name,
        self->number, padding_for(self->number), (size_t)draw_size(self), reply_size, pause_ms);
    mw_mesh_destroy(slice);
}

void sender_send(sender *self, const target *to) {
    (sender_draw(self, 3) ? cast : call)(self, to);
}

void sender_relay(sender *self, const target *through, const target *to) {
    pending_call *call = make_room(self);
    mw_mesh *slice = aim(self, "call", through, 0, call);
    call->future = to ? mw_call(slice, "relay", "{from: s, number: i, to: M, name: s}", self->name,
                                self->number, to->mesh, to->name)
                      : mw_call(slice, "breed", "{from: s, number: i}", self->name, self->number);
    mw_mesh_destroy(slice);
}

void sender_settle(sender *self) {
    mw_error err;
    note("flush %s %d", self->name, ++self->number);
    note_outcome(self, "done", self->number, mw_client_flush(self->client, MW_FOREVER, &err), &err);
    for (size_t i = 0; i < SENDER_WINDOW; i++)
        make_room(self);
}

void sender_spawn(sender *self, const char *module, target *out) {
    restart_policy policy = out->policy = (restart_policy)sender_draw(self, ALL + 1);
    mw_value *name;
    mw_error err;
    snprintf(out->name, sizeof out->name, "%.40s-%d", self->name, ++self->number);
    if (mw_value_create(&name, NULL, "s", out->name) != MW_OK)
        abort();
    mw_spawn_options options = {.size = sizeof options,
                                .name = out->name,
                                .module = module,
                                .init = name,
                                .restarts = policy == NEVER ? 0 : 1000,
                                .restart_all = policy == ALL,
                                .restart_backoff = 0.02};
    const char *shape = sender_draw(self, 2) ? "host=2,gpu=1" : "host=2,gpu=2";
    note("spawn %s %d %s %d", self->name, self->number, out->name, (int)policy);
    out->mesh = NULL;
    mw_status status =
        mw_await_mesh(mw_spawn(self->client, shape, "witness", &options), &out->mesh, &err);
    note_outcome(self, "done", self->number, status, &err);
    mw_value_destroy(name);
}

void sender_stop(sender *self, target *mesh) {
    mw_error err;
    if (!mesh->mesh)
        return;
    note("stop %s %d %s", self->name, ++self->number, mesh->name);
    note_outcome(self, "done", self->number, mw_await(mw_stop(mesh->mesh, GRACE_SECONDS), &err),
                 &err);
    mw_mesh_destroy(mesh->mesh);
    mesh->mesh = NULL;
}

void note_failure(const mw_event *event, void *owner) {
    note("heard %s %llu %s %u %u %s", ((const sender *)owner)->name,
         (unsigned long long)event->number, event->mesh_name, event->rank, event->count,
         mw_status_name(event->error.code));
}
