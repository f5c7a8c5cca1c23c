#include "tests/sim/history.h"

#include "tests/sim/tally.h"
#include "tests/sim/world.h"

#include <inttypes.h>
#include <milkweed/future.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

sim_records sim_history;

#define EACH(item, array, count)                                                                   \
    for (__typeof__ (&sim_history.array[0])(item) = sim_history.array;                             \
         (item) < sim_history.array + sim_history.count; (item)++)
#define EACH_MESH(item) EACH(item, meshes, mesh_count)
#define EACH_MEMBER(item) EACH(item, members, member_count)
#define EACH_MESSAGE(item) EACH(item, messages, message_count)

typedef struct report {
    uint64_t mesh;
    uint32_t rank;
    unsigned failure;
} report;

void sim_history_clear(void) {
    mw_vector_clear(&sim_history.heard);
    sim_history.mesh_count = sim_history.member_count = sim_history.message_count = 0;
    sim_history.failures = sim_history.service_kills = 0;
    sim_history.hosts_harmed = sim_history.peers_cut = false;
}

sim_mesh *sim_history_add_mesh(sim_mesh mesh) {
    CHECK(sim_history.mesh_count < MESHES_MAX, "the schedule has too many meshes");
    sim_history.meshes[sim_history.mesh_count] = mesh;
    return &sim_history.meshes[sim_history.mesh_count++];
}

sim_message *sim_history_add_message(sim_message message) {
    CHECK(sim_history.message_count < MESSAGES_MAX, "the schedule has too many messages");
    message.id = sim_history.message_count++;
    message.service_kills = sim_history.service_kills;
    sim_history.messages[message.id] = message;
    return &sim_history.messages[message.id];
}

static sim_mesh *find_mesh(uint64_t id) {
    EACH_MESH(mesh)
    if (mesh->id == id)
        return mesh;
    return NULL;
}

const uint8_t *sim_filler(const sim_message *message) {
    static uint8_t bytes[FILLER_MAX + MESSAGES_MAX];
    for (size_t i = bytes[1] ? sizeof bytes : 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)(i % 251);
    return bytes + message->id;
}

/* Equal replies take a way of their own, so half of the calls get those. */
int sim_answer(const sim_message *message, uint32_t rank) {
    return 64 * message->id + (message->id % 2 ? 1 << rank : 1);
}

sim_member *sim_history_add_member(uint64_t mesh, uint32_t rank, uint32_t incarnation) {
    CHECK(sim_history.member_count < MEMBERS_MAX, "the schedule has too many members");
    EACH_MEMBER(other)
    CHECK(other->mesh != mesh || other->rank != rank ||
              (!other->alive && other->incarnation < incarnation),
          "rank %u starts as incarnation %u beside or after %u", rank, incarnation,
          other->incarnation);
    const sim_mesh *known = find_mesh(mesh);
    CHECK(!known || incarnation <= known->restarts + 1, "rank %u is restarted too often", rank);
    sim_tallies[TALLY_RESTARTS] += incarnation > 1;
    sim_member *member = &sim_history.members[sim_history.member_count++];
    *member = (sim_member){mesh, rank, incarnation, .alive = true, .born = MESSAGES_MAX};
    return member;
}

void sim_history_ready(sim_member *member) {
    TRACE("rank %u of %" PRIu64 " is ready as %u", member->rank, member->mesh, member->incarnation);
    member->born = sim_history.message_count;
}

static bool is_for(const sim_message *message, const sim_member *member) {
    return message->mesh->id == member->mesh && message->ranks >> member->rank & 1;
}

static bool is_missing(const sim_message *message, const sim_member *member) {
    return message->cast && message->id >= member->born && is_for(message, member) &&
           !(message->ran >> member->rank & 1);
}

static bool is_promised(const sim_message *cast) {
    return cast->acknowledged && !cast->unsent && !cast->doubtful;
}

static void check_cast(const sim_message *cast) {
    CHECK(!is_promised(cast) || !cast->skipped,
          "cast %d was acknowledged, and the living ranks %#x have gone on without it", cast->id,
          cast->skipped);
    CHECK(!cast->unsent || !cast->ran, "message %d was not sent, and yet the ranks %#x ran it",
          cast->id, cast->ran);
}

static void skip_missing(const sim_member *member, unsigned sender, int before) {
    for (sim_message *each = sim_history.messages; each < sim_history.messages + before; each++) {
        if (each->sender == sender && is_missing(each, member)) {
            each->skipped |= 1U << member->rank;
            check_cast(each);
        }
    }
}

const sim_message *sim_history_run(const sim_member *member, int id, mw_bytes filler) {
    CHECK(id >= 0 && id < sim_history.message_count, "message %d was never sent", id);
    sim_message *message = &sim_history.messages[id];
    uint32_t rank = member->rank;
    TRACE("rank %u of %" PRIu64 " runs %d", rank, member->mesh, id);
    COUNT(RUNS);
    sim_tallies[TALLY_ACTORS_RUNS] += message->from_actor;
    CHECK(is_for(message, member), "message %d has reached a member that it was not for", id);
    CHECK(filler.size == message->size &&
              (!filler.size || memcmp(filler.data, sim_filler(message), filler.size) == 0),
          "message %d has changed on its way", id);
    CHECK(!(message->ran >> rank & 1), "rank %u has run message %d twice", rank, id);
    EACH_MESSAGE(other)
    CHECK(other->id < id || other->sender != message->sender || !is_for(other, member) ||
              !(other->ran >> rank & 1),
          "rank %u has run message %d after %d", rank, id, other->id);
    message->ran |= 1U << rank;
    check_cast(message);
    skip_missing(member, message->sender, id);
    return message;
}

void sim_history_drained(const sim_member *member) {
    const sim_mesh *mesh = find_mesh(member->mesh);
    /* Otherwise it may have been halted, and only have outrun its kill. */
    if (mesh && !(mesh->restart_all && sim_history.failures))
        skip_missing(member, mesh->owner, mesh->drains_before);
}

unsigned sim_history_new_failure(void) {
    TRACE("FAULT: failure" FAILURE_MARK "%u", sim_history.failures + 1);
    return ++sim_history.failures;
}

void sim_history_end_member(sim_member *member, unsigned failure) {
    TRACE("rank %u of %" PRIu64 " has ended", member->rank, member->mesh);
    member->alive = false;
    member->failure = failure;
}

void sim_history_refuse(unsigned sender, uint64_t sequence, const mw_error *cause) {
    EACH_MESSAGE(cast) {
        /* When agents lose touch, the refusal of the last cast stands for the earlier ones too. */
        bool covered =
            sequence <= cast->last || (cause->code == MW_UNAVAILABLE && !cast->acknowledged);
        if (!cast->cast || cast->sender != sender || sequence < cast->first || !covered)
            continue;
        TRACE("cast %d is refused: %s", cast->id, cause->message);
        sim_tallies[TALLY_REFUSALS] += !cast->unsent && !cast->doubtful;
        cast->unsent |= strstr(cause->message, "was not sent") != NULL;
        cast->doubtful = true;
        check_cast(cast);
    }
}

void sim_history_acknowledge(unsigned sender, uint64_t through) {
    EACH_MESSAGE(cast) {
        if (cast->sender != sender || !cast->cast || cast->acknowledged || cast->last > through)
            continue;
        cast->acknowledged = true;
        sim_tallies[TALLY_CASTS] += is_promised(cast);
        check_cast(cast);
    }
}

/* Whether something has happened that accounts for the error. */
static bool has_cause(const sim_message *call, mw_status code) {
    /* An actor may be on a host that the others have given up, with the meshes that it owned. */
    if (call->from_actor && sim_history.hosts_harmed &&
        (code == MW_UNAVAILABLE || code == MW_STOPPED || code == MW_NOT_FOUND))
        return true;
    /* Or in a mesh whose spawn died with the service, which then stops those too. */
    if (call->from_actor && call->mesh->owner == call->sender && sim_history.service_kills &&
        (code == MW_STOPPED || code == MW_NOT_FOUND || code == MW_OUTCOME_UNKNOWN))
        return true;
    switch (code) {
    case MW_UNAVAILABLE:
        return call->from_actor && sim_history.peers_cut;
    case MW_OUTCOME_UNKNOWN:
        /* What is sent while the service is away is part of the replay. */
        return sim_history.service_kills > (call->mesh->ending ? 0 : call->service_kills);
    case MW_CANCELLED:
    case MW_TIMEOUT:
        return call->may_give_up;
    case MW_STOPPED:
    case MW_NOT_FOUND:
        return call->mesh->ending;
    case MW_HOST_LOST:
        return sim_history.hosts_harmed;
    case MW_KILLED:
        return sim_history.failures || sim_history.hosts_harmed || call->mesh->ending;
    case MW_CRASHED:
    case MW_ACTOR_FAILED:
        return sim_history.failures;
    default:
        return code == MW_MAILBOX_FULL && call->unsent;
    }
}

static int read_answer(const sim_message *call, const mw_value *reply) {
    int answer;
    mw_bytes filler;
    if (!call->reply_size) {
        MUST(mw_value_read(reply, &err, "i", &answer));
        return answer;
    }
    MUST(mw_value_read(reply, &err, "[i, b]", &answer, &filler.data, &filler.size));
    CHECK(filler.size == call->reply_size &&
              memcmp(filler.data, sim_filler(call), filler.size) == 0,
          "a reply to call %d has changed on its way", call->id);
    return answer;
}

static void check_replies(const sim_message *call, const mw_value_mesh *replies, bool closed) {
    int sum = 0;
    int answer = 0;
    for (uint32_t rank = 0, index = 0; rank < RANKS_MAX; rank++) {
        const mw_value *reply;
        mw_error err;
        if (!(call->ranks >> rank & 1))
            continue;
        if (mw_value_mesh_get(replies, index++, &reply, &err) != MW_OK) {
            CHECK(closed || has_cause(call, err.code), "call %d failed for no cause with %s: %s",
                  call->id, mw_status_name(err.code), err.message);
            continue;
        }
        CHECK(call->ran >> rank & 1, "rank %u answered call %d, and never ran it", rank, call->id);
        answer = read_answer(call, reply);
        sum += sim_answer(call, rank);
        CHECK(call->reduced || answer == sim_answer(call, rank),
              "rank %u's reply to call %d is another's", rank, call->id);
    }
    CHECK(!call->reduced || answer == sum, "call %d sums to %d, not %d", call->id, answer, sum);
}

void sim_history_end_call(const sim_message *call, mw_future *future, bool closed) {
    mw_error err = {MW_OK, "well"};
    mw_status status = mw_future_wait(future, 0, &err);
    const mw_value_mesh *replies = mw_future_get_values(future);
    TRACE("call %d has ended: %s", call->id, err.message);
    sim_tallies[TALLY_CALLS] += status == MW_OK;
    sim_tallies[TALLY_UNKNOWN] += status == MW_OUTCOME_UNKNOWN;
    sim_tallies[TALLY_GIVEN_UP] += !closed && (status == MW_CANCELLED || status == MW_TIMEOUT);
    CHECK(status != MW_OK || (replies && call->ran == call->ranks),
          "call %d succeeded, and not every member ran it", call->id);
    CHECK(status == MW_OK || closed || has_cause(call, status),
          "call %d failed for no cause with %s: %s", call->id, mw_status_name(status), err.message);
    if (replies)
        check_replies(call, replies, closed);
}

static void hear_once(report news) {
    const report *earlier = (const report *)sim_history.heard.data;
    for (size_t i = 0; i < sim_history.heard.size / sizeof news; i++)
        CHECK(memcmp(&earlier[i], &news, sizeof news) != 0,
              "an owner has heard twice of one failure of rank %u", news.rank);
    mw_vector_append(&sim_history.heard, &news, sizeof news);
}

void sim_history_hear(unsigned owner, const mw_event *event) {
    sim_mesh *mesh = &sim_history.meshes[strtoul(event->mesh_name + 1, NULL, 10)];
    const char *mark = strstr(event->error.message, FAILURE_MARK);
    unsigned failure = mark ? (unsigned)strtoul(mark + strlen(FAILURE_MARK), NULL, 10) : 0;
    uint32_t ranks = ((1U << event->count) - 1) << event->rank;
    TRACE("user%u hears%s: %s", owner, event->restarting ? " of a restart" : "",
          event->error.message);
    CHECK(mesh->owner == owner, "user%u has heard of another's mesh", owner);
    mesh->given_up |= event->restarting ? 0 : ranks;
    if (event->kind == MW_EVENT_HOST_LOST) {
        COUNT(HEARD_LOST);
        CHECK(sim_history.hosts_harmed, "a host is lost for no cause: %s", event->error.message);
        CHECK(!(mesh->lost & ranks), "an owner has heard twice that %s is lost", event->host);
        mesh->lost |= ranks;
        return;
    }
    COUNT(HEARD_FAILED);
    CHECK(failure || event->error.code == MW_KILLED, "a member has failed for no cause: %s",
          event->error.message);
    if (failure)
        hear_once((report){event->mesh_id, event->rank, failure});
    EACH_MEMBER(member)
    member->heard |= member->mesh == event->mesh_id && member->rank == event->rank && failure &&
                     member->failure == failure;
}

static bool is_alive(const sim_mesh *mesh, uint32_t rank) {
    EACH_MEMBER(member)
    if (member->mesh == mesh->id && member->rank == rank && member->alive)
        return true;
    return false;
}

static const char *find_members_debt(const sim_member *member, char *text, size_t size) {
    const sim_mesh *mesh = find_mesh(member->mesh);
    if (!mesh || mesh->ending)
        return NULL;
    bool lost = mesh->lost >> member->rank & 1;
    /* One failure halts the whole mesh, and another may be overtaken by that. */
    if (member->failure && !member->heard && !lost && !mesh->restart_all) {
        snprintf(text, size, "an owner has not heard of failure %u", member->failure);
        return text;
    }
    if (member->alive && lost)
        return "a member that was declared lost is still running";
    EACH_MESSAGE(cast) {
        if (member->alive && is_promised(cast) && is_missing(cast, member)) {
            snprintf(text, size, "cast %d was acknowledged, and rank %u, which lives, lacks it",
                     cast->id, member->rank);
            return text;
        }
    }
    return NULL;
}

const char *sim_history_find_debt(void) {
    static char text[128];
    EACH_MEMBER(member) {
        const char *debt = find_members_debt(member, text, sizeof text);
        if (debt)
            return debt;
    }
    EACH_MESH(mesh) {
        for (uint32_t rank = 0; mesh->id && !mesh->ending && rank < mesh->size; rank++) {
            if (is_alive(mesh, rank) || mesh->given_up >> rank & 1 ||
                (mesh->restart_all && mesh->given_up))
                continue;
            snprintf(text, sizeof text,
                     "rank %u of %" PRIu64 " is dead, and its owner has not heard that it stays so",
                     rank, mesh->id);
            return text;
        }
    }
    return NULL;
}

void sim_history_check_roll_call(const sim_message *call) {
    for (uint32_t rank = 0; rank < call->mesh->size; rank++)
        CHECK(!is_alive(call->mesh, rank) || call->ran >> rank & 1,
              "rank %u lives, and at rest call %d did not reach it", rank, call->id);
}
