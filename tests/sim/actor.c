/* An actor, on the real mailbox. A step takes a record, runs a handler or sends a piece of a reply,
 * so it can die between any two of those. */
#include "api/decode.h"
#include "api/value_codec.h"
#include "client/sdk/events.h"
#include "server/proc/mailbox.h"
#include "tests/sim/history.h"
#include "tests/sim/procs.h"
#include "tests/sim/tally.h"
#include "tests/sim/users.h"

#include <milkweed/v1/agent.pb-c.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>
#include <utlist.h>

struct sim_actor {
    sim_party party;
    sim_member *member;
    uint64_t procs;
    sim_user *user; /* NULL unless it acts as a client */
    mw_lane lane;
    mw_mailbox mailbox;
    bool stopping;
    int64_t busy_until;
    uint32_t withdrawals, parts;
    mw_record call; /* that `reply` answers */
    mw_vector reply;
    size_t replied;
    sim_actor **list, *prev, *next;
};

static void send_record(sim_actor *self, mw_record record, const void *payload) {
    CHECK(mw_lane_write(&self->lane, &record, payload), "the way to the agent is never full");
}

static void give_credit(void *self, uint64_t sender, uint64_t credit) {
    COUNT(CREDITS);
    send_record(self,
                (mw_record){.kind = MW_RECORD_CREDIT, .sender = sender, .credit = (uint32_t)credit},
                NULL);
}

void sim_actor_die(sim_actor *actor, unsigned failure) {
    sim_history_end_member(actor->member, failure);
    if (actor->user)
        sim_user_depart(actor->user);
    mw_lane_close(&actor->lane);
    mw_mailbox_clear(&actor->mailbox);
    mw_vector_clear(&actor->reply);
    sim_leave(&actor->party);
    DL_DELETE(*actor->list, actor);
    free(actor);
}

static void end(sim_actor *self, unsigned failure) {
    send_record(self, (mw_record){.kind = MW_RECORD_ENDED}, NULL);
    sim_actor_die(self, failure);
}

void sim_actor_fail(sim_actor *actor) {
    char text[32];
    unsigned failure = sim_history_new_failure();
    int size = snprintf(text, sizeof text, FAILURE_MARK "%u", failure);
    send_record(
        actor,
        (mw_record){.kind = MW_RECORD_FAILED, .code = MW_ACTOR_FAILED, .size = (uint32_t)size},
        text);
    end(actor, failure);
}

static void take_record(sim_actor *self) {
    mw_record record;
    uint8_t *payload = NULL;
    mw_lane_peek(&self->lane, &record);
    self->withdrawals += record.kind == MW_RECORD_WITHDRAW;
    self->stopping |= record.kind == MW_RECORD_STOP;
    if (record.kind == MW_RECORD_WITHDRAW)
        mw_mailbox_withdraw(&self->mailbox, record.sender, record.sequence);
    else if (record.kind == MW_RECORD_ABANDON || record.kind == MW_RECORD_STOP)
        mw_mailbox_abandon(&self->mailbox, record.kind == MW_RECORD_STOP ? NULL : &record.sender);
    else
        CHECK(mw_mailbox_add(&self->mailbox, &record, &payload), "out of memory");
    mw_lane_take(&self->lane, &record, payload);
}

static void initialise(sim_actor *self) {
    Pb__Endpoint endpoint = PB__ENDPOINT__INIT;
    endpoint.name = ENDPOINT;
    Pb__Endpoint *endpoints[] = {&endpoint};
    Pb__Started started = PB__STARTED__INIT;
    started.endpoints = endpoints;
    started.n_endpoints = 1;
    mw_vector encoded = {0};
    mw_encode(&encoded, &started.base);
    send_record(self, (mw_record){.kind = MW_RECORD_READY, .size = (uint32_t)encoded.size},
                encoded.data);
    mw_vector_clear(&encoded);
    sim_history_ready(self->member);
    self->user = sim_users_join(&self->lane, self->member->mesh, self->procs, self->member->rank);
    if (self->user)
        send_record(self, (mw_record){.kind = MW_RECORD_LINK}, NULL);
}

static void supervise(const sim_actor *self, const mw_letter *letter) {
    mw_bytes encoded = {letter->argument->data, letter->argument->size};
    mw_arena arena;
    Pb__Event *given;
    mw_event event;
    CHECK(self->user, "an actor that has spawned nothing hears of a child");
    MUST(mw_decode(&pb__event__descriptor, encoded, &arena, &given, &err));
    mw_event_from_pb(given, &event);
    COUNT(HEARD_BY_ACTORS);
    sim_history_hear(sim_user_number(self->user), &event);
    mw_arena_clear(&arena);
}

static void prepare_reply(sim_actor *self, const sim_message *message) {
    mw_value *reply;
    int answer = sim_answer(message, self->member->rank);
    MUST(message->reply_size ? mw_value_create(&reply, &err, "[i, b]", answer, sim_filler(message),
                                               message->reply_size)
                             : mw_value_create(&reply, &err, "i", answer));
    mw_value_encode(reply, mw_vector_extend(&self->reply, reply->encoded_size));
    mw_value_destroy(reply);
}

static void handle(sim_actor *self, const mw_letter *letter) {
    mw_bytes encoded = {letter->argument->data, letter->argument->size};
    mw_value *argument;
    mw_bytes filler;
    int id;
    CHECK(letter->head.endpoint == 0, "a claim has been delivered as a message");
    MUST(mw_value_decode(encoded, (mw_backing){.blob = letter->argument}, &argument, &err));
    MUST(mw_value_read(argument, &err, "[i, b]", &id, &filler.data, &filler.size));
    const sim_message *message = sim_history_run(self->member, id, filler);
    mw_value_destroy(argument);
    self->busy_until = sim_one_in(16) ? sim_within(300) : 0;
    self->call = letter->head;
    if (letter->head.kind == MW_RECORD_CALL)
        prepare_reply(self, message);
}

static bool is_large(const sim_actor *self) {
    return self->reply.size > MW_INLINE_MAX;
}

static void send_reply(sim_actor *self) {
    mw_record record = {.kind = is_large(self) ? MW_RECORD_PART : MW_RECORD_REPLY,
                        .size = (uint32_t)MIN(self->reply.size - self->replied, MW_CHUNK_SIZE),
                        .sender = self->call.sender,
                        .sequence = self->call.sequence,
                        .total = self->reply.size};
    send_record(self, record, self->reply.data + self->replied);
    self->parts += is_large(self);
    sim_tallies[TALLY_PARTS] += is_large(self);
    if ((self->replied += record.size) == self->reply.size)
        self->replied = self->reply.size = 0;
}

static bool must_read(const sim_actor *self) {
    return mw_lane_count_urgent(&self->lane) > self->withdrawals ||
           (!self->mailbox.ready && !self->stopping);
}

static int64_t due(void *context) {
    sim_actor *self = context;
    bool can = true;
    if (self->reply.size)
        can = !is_large(self) ||
              self->parts - mw_lane_count_proceeds(&self->lane) < MW_PARTS_IN_FLIGHT;
    else if (must_read(self))
        can = mw_lane_peek(&self->lane, &(mw_record){0}) == MW_PEEK_RECORD;
    return can ? self->busy_until : MW_NEVER;
}

static void act(void *context) {
    sim_actor *self = context;
    mw_letter *letter = NULL;
    if (self->reply.size) {
        send_reply(self);
    } else if (must_read(self)) {
        take_record(self);
    } else if (!(letter = mw_mailbox_take(&self->mailbox))) {
        sim_history_drained(self->member);
        end(self, 0);
    } else if (letter->head.kind == MW_RECORD_INIT) {
        initialise(self);
    } else if (letter->head.kind == MW_RECORD_CHILD_FAILED) {
        supervise(self, letter);
    } else if (!letter->abandoned) {
        handle(self, letter);
    }
    mw_letter_destroy(letter);
}

void sim_actor_start(sim_actor **list, const mw_actor_packet *packet, const int fds[MW_FD_COUNT]) {
    sim_actor *self = sim_allocate(sizeof *self);
    *self = (sim_actor){.party = {.due = due, .act = act, .context = self},
                        .member =
                            sim_history_add_member(packet->mesh, packet->rank, packet->incarnation),
                        .mailbox = {.give_credit = give_credit, .context = self},
                        .procs = packet->procs,
                        .list = list};
    MUST(mw_lane_attach(&self->lane, fds[MW_FD_CHANNEL], fds[MW_FD_BELL], &err));
    close(fds[MW_FD_CHANNEL]);
    close(fds[MW_FD_SHARED]);
    DL_APPEND(*list, self);
    sim_join(&self->party);
}
