/* An actor that notes every message in the journal, and sends some of its own when asked. */
#include "sender.h"

#include <milkweed/actor_client.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct witness {
    sender sender; /* whose name is this incarnation's */
    uint32_t rank;
    target child;
} witness;

static mw_status init(void *state, mw_message *message, mw_error *err) {
    witness *self = state;
    const mw_actor *actor = mw_message_get_actor(message);
    const char *mesh;
    MW_TRY(mw_message_read(message, err, "s", &mesh));
    self->rank = mw_actor_rank(actor);
    snprintf(self->sender.name, sizeof self->sender.name, "p%d", getpid());
    note("born %s %s %u %u %s", self->sender.name, mesh, self->rank, mw_actor_incarnation(actor),
         getenv("CHAOS_HOST"));
    return MW_OK;
}

static mw_status receive(witness *self, const mw_message *message, int *number, mw_error *err) {
    const char *from;
    MW_TRY(mw_message_read(message, err, "{from: s, number: i}", &from, number));
    note("got %s %s %d", self->sender.name, from, *number);
    self->sender.random[1] = (unsigned short)*number;
    return MW_OK;
}

static mw_status answer(const witness *self, mw_message *message, int number, int size,
                        mw_error *err) {
    return mw_message_reply(message, err, "[i, i, b]", number, (int)self->rank, padding_for(number),
                            (size_t)size);
}

static mw_status take(void *state, mw_message *message, mw_error *err) {
    witness *self = state;
    int number, reply_size = 0, pause_ms = 0;
    const void *padding;
    size_t size;
    MW_TRY(receive(self, message, &number, err));
    MW_TRY(mw_message_read(message, err, "{padding: b, reply?: i, pause?: i}", &padding, &size,
                           &reply_size, &pause_ms));
    if (size && memcmp(padding, padding_for(number), size) != 0)
        note("wrong %s %d has a torn argument", self->sender.name, number);
    if (pause_ms)
        usleep(1000 * pause_ms);
    return answer(self, message, number, reply_size, err);
}

static void send_some(sender *self, const target *to) {
    for (uint32_t left = 1 + sender_draw(self, 40); to->mesh && left; left--)
        sender_send(self, to);
    sender_settle(self);
}

static mw_status relay(void *state, mw_message *message, mw_error *err) {
    witness *self = state;
    const mw_value *reference;
    const char *name;
    int number;
    target to = {0};
    MW_TRY(receive(self, message, &number, err));
    MW_TRY(mw_message_read(message, err, "{to: M, name: s}", &reference, &name));
    snprintf(to.name, sizeof to.name, "%s", name);
    self->sender.client = mw_message_get_client(message);
    /* The mesh may have been stopped by now. */
    if (mw_await_mesh(mw_mesh_open(self->sender.client, reference), &to.mesh, NULL) == MW_OK)
        send_some(&self->sender, &to);
    mw_mesh_destroy(to.mesh);
    return answer(self, message, number, 0, err);
}

/* The last child is left to end with its parent. */
static mw_status breed(void *state, mw_message *message, mw_error *err) {
    witness *self = state;
    int number;
    MW_TRY(receive(self, message, &number, err));
    self->sender.client = mw_message_get_client(message);
    sender_stop(&self->sender, &self->child);
    sender_spawn(&self->sender, NULL, &self->child);
    send_some(&self->sender, &self->child);
    return answer(self, message, number, 0, err);
}

static mw_status supervise(void *state, mw_actor *actor, const mw_event *event, mw_error *err) {
    (void)actor;
    (void)err;
    note_failure(event, &((witness *)state)->sender);
    return MW_OK;
}

static void cleanup(void *state) {
    witness *self = state;
    note("ended %s", self->sender.name);
    mw_mesh_destroy(self->child.mesh);
}

static const mw_endpoint endpoints[] = {
    MW_ENDPOINT(take, "", ""), MW_ENDPOINT(relay, "", ""), MW_ENDPOINT(breed, "", ""), {0}};
static const mw_class witness_class = {"witness", sizeof(witness), init,
                                       cleanup,   endpoints,       supervise};
MW_MODULE(&witness_class);
