#include "tests/sim/users.h"

#include "api/limits.h"
#include "client/sdk/lease.h"
#include "client/sdk/mesh.h"
#include "tests/sim/client.h"
#include "tests/sim/history.h"
#include "tests/sim/tally.h"
#include "tests/sim/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LEASE_SECONDS = 600,
    SHORT_LEASE_SECONDS = 2
};

typedef struct errand {
    enum {
        GREETING,
        SPAWN,
        OPENING,
        STOP,
        CALL,
        ROLL_CALL
    } kind;
    mw_future *future;
    sim_mesh *mesh;
    sim_message *message;
    unsigned service_kills;
    struct errand *prev, *next;
} errand;

struct sim_user {
    sim_party program, driver;
    unsigned number;
    mw_client *client; /* NULL once it has gone */
    mw_home home;      /* an actor's */
    bool mortal, greeted, leaving;
    int64_t next_deed;
    mw_mesh *meshes[MESHES_MAX]; /* as in the history */
    errand *errands;
};

static struct {
    sim_user all[USERS_MAX];
    unsigned count, hosts, deeds_left, floods;
    bool heavy, with_actors;
} users;

#define EACH_USER(item)                                                                            \
    for (sim_user * (item) = users.all; (item) < users.all + users.count; (item)++)                \
        if ((item)->client)

static void await(sim_user *self, errand what) {
    errand *kept = sim_allocate(sizeof *kept);
    *kept = what;
    kept->service_kills = sim_history.service_kills;
    DL_APPEND(self->errands, kept);
}

static void take_mesh(sim_user *self, const errand *done) {
    mw_mesh **handle = &self->meshes[done->mesh - sim_history.meshes];
    mw_mesh_destroy(*handle);
    *handle = mw_mesh_copy(mw_future_get_mesh(done->future));
    if (done->kind != SPAWN)
        return;
    COUNT(SPAWNS);
    done->mesh->id = (*handle)->id;
    TRACE("m%td is %" PRIu64, done->mesh - sim_history.meshes, done->mesh->id);
}

static bool may_fail(const sim_user *self, const errand *done, mw_status status) {
    /* An actor's mesh may be ending, or its host given up. */
    if (self->client->closed.code || (self->client->home && status == MW_STOPPED))
        return true;
    /* An agent cannot tell a cut from the death of the service, and may learn of either late. */
    if (status == MW_OUTCOME_UNKNOWN)
        return self->client->home ? sim_history.service_kills || sim_history.hosts_harmed
                                  : sim_history.service_kills > done->service_kills;
    if (done->kind == SPAWN)
        return done->mesh->ending || sim_history.failures || sim_history.hosts_harmed ||
               sim_history.service_kills;
    return done->kind == OPENING && done->mesh->ending;
}

static void conclude(sim_user *self, const errand *done) {
    mw_error err;
    mw_status status = mw_future_wait(done->future, 0, &err);
    if (done->message) {
        sim_history_end_call(done->message, done->future, self->client->closed.code);
        if (done->kind == ROLL_CALL && !self->client->closed.code && !done->message->mesh->ending)
            sim_history_check_roll_call(done->message);
    } else if (status != MW_OK) {
        TRACE("user%u's request has failed: %s", self->number, err.message);
        CHECK(may_fail(self, done, status), "a request failed for no cause: %s", err.message);
    } else if (done->kind == SPAWN || done->kind == OPENING) {
        take_mesh(self, done);
    }
    self->greeted = self->client->window != 0;
    sim_tallies[TALLY_STOPS] += done->kind == STOP && status == MW_OK;
}

static void conclude_errands(sim_user *self) {
    for (errand *each = self->errands, *next; each; each = next) {
        next = each->next;
        if (!each->future->done)
            continue;
        conclude(self, each);
        mw_future_destroy(each->future);
        DL_DELETE(self->errands, each);
        free(each);
    }
}

static void abandon_meshes(const sim_user *self) {
    for (int i = 0; i < sim_history.mesh_count; i++)
        sim_history.meshes[i].ending |= sim_history.meshes[i].owner == self->number;
}

void sim_user_depart(sim_user *self) {
    TRACE("user%u has gone: %s", self->number, self->client->closed.message);
    mw_client *client = mw_session_retain(self->client);
    abandon_meshes(self);
    sim_client_destroy(self->number);
    conclude_errands(self);
    CHECK(!self->errands, "a client has closed, and one of its futures has not ended");
    for (size_t i = 0; i < MESHES_MAX; i++)
        mw_mesh_destroy(self->meshes[i]);
    mw_session_release(client);
    self->client = NULL;
    sim_leave(&self->program);
    sim_leave(&self->driver);
}

static void take_stock(sim_user *self) {
    conclude_errands(self);
    if (!self->client->closed.code)
        return;
    CHECK((self->mortal && !self->client->home) || self->leaving,
          "a link has ended within its lease: %s", self->client->closed.message);
    sim_user_depart(self);
}

/* One that may lose its link has no meshes that others use. */
static sim_mesh *pick_mesh(const sim_user *self, bool own) {
    sim_mesh *chosen = NULL;
    uint32_t seen = 0;
    for (int i = 0; i < sim_history.mesh_count; i++) {
        sim_mesh *mesh = &sim_history.meshes[i];
        bool mine = mesh->owner == self->number;
        if (mesh->id && (mine || (!own && !users.all[mesh->owner].mortal)) &&
            (!mesh->ending || sim_one_in(8)) && sim_one_in(++seen))
            chosen = mesh;
    }
    return chosen;
}

static void spawn(sim_user *self) {
    sim_mesh *landlord = sim_one_in(4) ? pick_mesh(self, true) : NULL;
    uint32_t hosts = 1 + sim_below(users.hosts);
    uint32_t each = 1 + sim_below(2);
    char name[16];
    char shape[32];
    snprintf(name, sizeof name, "m%d", sim_history.mesh_count);
    snprintf(shape, sizeof shape, "host=%u,gpu=%u", hosts, each);
    sim_mesh *mesh = sim_history_add_mesh((sim_mesh){.owner = self->number, .size = hosts * each});
    mw_spawn_options options = {.size = sizeof options, .name = name};
    mw_future *future;
    if (landlord && !landlord->restarts && !landlord->landlord) {
        mesh->landlord = landlord;
        mesh->size = landlord->size;
        mesh->ending = landlord->ending;
        future = mw_spawn_actors(self->meshes[landlord - sim_history.meshes], "probe", &options);
    } else {
        options.restarts = mesh->restarts = sim_one_in(2) ? 1 + sim_below(3) : 0;
        options.restart_all = mesh->restart_all = mesh->restarts && sim_one_in(2);
        options.restart_backoff = 0.001 * (1 + sim_below(100));
        future = mw_spawn(self->client, shape, "probe", &options);
    }
    TRACE("user%u spawns %s on %s, with %u restarts%s", self->number, name,
          mesh->landlord ? "another's procs" : shape, mesh->restarts,
          mesh->restart_all ? " of all" : "");
    await(self, (errand){SPAWN, future, .mesh = mesh});
}

static void stop(sim_user *self, sim_mesh *mesh) {
    TRACE("user%u stops %" PRIu64, self->number, mesh->id);
    for (int i = 0; i < sim_history.mesh_count; i++) {
        sim_mesh *each = &sim_history.meshes[i];
        if (each->ending || (each != mesh && each->landlord != mesh))
            continue;
        each->ending = true;
        each->drains_before = sim_history.message_count;
    }
    double grace = sim_one_in(4) && !mesh->landlord ? 0.01 : 0;
    await(self,
          (errand){STOP, mw_stop(self->meshes[mesh - sim_history.meshes], grace), .mesh = mesh});
}

static size_t draw_size(void) {
    if (!users.heavy || sim_one_in(2))
        return sim_below(32);
    return sim_below(sim_one_in(3) ? FILLER_MAX : 3 * MW_CHUNK_SIZE);
}

/* Some of the members, at an even stride. */
static mw_mesh *draw_slice(const mw_mesh *whole, uint32_t size, uint32_t *ranks) {
    uint32_t first = sim_one_in(2) ? 0 : sim_below(size);
    uint32_t end = sim_one_in(2) ? size : first + 1 + sim_below(size - first);
    uint32_t step = sim_one_in(4) ? 2 : 1;
    mw_mesh *flat;
    mw_mesh *slice;
    char on[48];
    *ranks = 0;
    for (uint32_t rank = first; rank < end; rank += step)
        *ranks |= 1U << rank;
    if (*ranks == (1U << size) - 1)
        return mw_mesh_copy(whole);
    snprintf(on, sizeof on, "all=%u:%u:%u", first, end, step);
    MUST(mw_mesh_flatten(whole, "all", &flat, &err));
    MUST(mw_mesh_slice(flat, on, &slice, &err));
    mw_mesh_destroy(flat);
    return slice;
}

static void note_sending(const sim_user *self, sim_message *message) {
    TRACE("user%u %s %d, of %zu bytes, to the ranks %#x of %" PRIu64, self->number,
          message->cast ? "casts" : "calls", message->id, message->size, message->ranks,
          message->mesh->id);
    sim_tallies[TALLY_CHUNKED] += message->size > MW_INLINE_MAX;
    message->from_actor = self->client->home != NULL;
    message->first = self->client->sequence + 1;
    message->last = UINT64_MAX;
}

static void cast(const sim_user *self, sim_message *message, const mw_mesh *slice) {
    mw_error err;
    note_sending(self, message);
    mw_status status =
        mw_cast(slice, ENDPOINT, &err, "[i, b]", message->id, sim_filler(message), message->size);
    message->last = self->client->sequence;
    message->unsent |= status != MW_OK;
    sim_tallies[TALLY_FULL] += status == MW_MAILBOX_FULL;
    CHECK(status == MW_OK || status == MW_MAILBOX_FULL || self->client->closed.code,
          "a cast failed for no cause: %s", err.message);
}

static errand call(const sim_user *self, sim_message *message, const mw_mesh *slice,
                   const mw_call_options *options) {
    note_sending(self, message);
    mw_future *future = mw_call_with(slice, ENDPOINT, options, "[i, b]", message->id,
                                     sim_filler(message), message->size);
    message->last = self->client->sequence;
    message->unsent = future->done && future->status == MW_MAILBOX_FULL;
    sim_tallies[TALLY_FULL] += message->unsent;
    return (errand){CALL, future, .message = message};
}

static void send_message(sim_user *self, sim_mesh *mesh, const mw_mesh *whole) {
    sim_message *message =
        sim_history_add_message((sim_message){.sender = self->number, .mesh = mesh});
    mw_mesh *slice = draw_slice(whole, mesh->size, &message->ranks);
    mw_call_options options = {.size = sizeof options, .eager = sim_one_in(4)};
    message->size = draw_size();
    if ((message->cast = sim_one_in(2))) {
        cast(self, message, slice);
    } else {
        message->reduced = !options.eager && sim_one_in(4);
        message->reply_size = message->reduced ? 0 : draw_size();
        message->may_give_up = sim_one_in(8);
        options.reducer = message->reduced ? MW_REDUCE_SUM : MW_REDUCE_NONE;
        options.timeout = message->may_give_up ? 0.001 * (1 + sim_below(500)) : 0;
        await(self, call(self, message, slice, &options));
    }
    mw_mesh_destroy(slice);
}

/* Casts until the credit has run out, which leaves the last argument unfinished. */
static void flood(const sim_user *self, sim_mesh *mesh, const mw_mesh *whole) {
    uint32_t ranks;
    mw_mesh *slice = draw_slice(whole, mesh->size, &ranks);
    users.floods--;
    for (size_t sent = 0; sent <= MW_WINDOW; sent += FILLER_MAX)
        cast(self,
             sim_history_add_message((sim_message){.sender = self->number,
                                                   .mesh = mesh,
                                                   .ranks = ranks,
                                                   .size = FILLER_MAX - sim_below(MW_CHUNK_SIZE),
                                                   .cast = true}),
             slice);
    mw_mesh_destroy(slice);
}

static void cancel_newest(const sim_user *self) {
    errand *newest = self->errands ? self->errands->prev : NULL;
    if (!newest || !newest->message)
        return;
    TRACE("user%u cancels %d", self->number, newest->message->id);
    newest->message->may_give_up = true;
    mw_future_cancel(newest->future);
}

static void do_deed(void *context) {
    sim_user *self = context;
    sim_mesh *mesh = pick_mesh(self, false);
    const mw_mesh *handle = mesh ? self->meshes[mesh - sim_history.meshes] : NULL;
    uint32_t choice = sim_below(40);
    users.deeds_left--;
    if ((!mesh || choice == 0) && sim_history.mesh_count < MESHES_MAX)
        spawn(self);
    else if (!mesh || choice == 1)
        cancel_newest(self);
    else if (!handle)
        await(self, (errand){OPENING, mw_mesh_open_id(self->client, mesh->id, NULL), .mesh = mesh});
    else if (choice == 2 && mesh->owner == self->number)
        stop(self, mesh);
    else if (choice < 8 && users.floods)
        flood(self, mesh, handle);
    else
        send_message(self, mesh, handle);
    self->next_deed = sim_one_in(8) ? sim_within(300) : 0;
    take_stock(self);
}

/* With no mesh to use, it waits for the one that it has asked for. */
static int64_t program_due(void *context) {
    const sim_user *self = context;
    bool has_mesh = false;
    if (!users.deeds_left || !self->greeted)
        return MW_NEVER;
    for (int i = 0; !has_mesh && i < sim_history.mesh_count; i++)
        has_mesh = self->meshes[i] && !sim_history.meshes[i].ending;
    return has_mesh || !self->errands ? self->next_deed : MW_NEVER;
}

static int64_t driver_due(void *self) {
    return sim_client_due(((sim_user *)self)->number);
}

static void drive(void *self) {
    sim_client_drive(((sim_user *)self)->number);
    take_stock(self);
}

static void begin(sim_user *self, mw_client *client) {
    self->client = client;
    self->program = (sim_party){.due = program_due, .act = do_deed, .context = self};
    self->driver = (sim_party){.due = driver_due, .act = drive, .context = self};
    sim_join(&self->program);
    sim_join(&self->driver);
}

static void greet(sim_user *self) {
    await(self, (errand){GREETING, .future = mw_list_hosts(self->client)});
}

sim_user *sim_users_join(const mw_lane *channel, uint64_t mesh, uint64_t procs, uint32_t rank) {
    if (!users.with_actors || !users.deeds_left || users.count == USERS_MAX || !sim_one_in(3))
        return NULL;
    sim_user *self = &users.all[users.count];
    *self = (sim_user){.number = users.count++,
                       .home = {pthread_self(), mesh, procs, rank, .host = ""},
                       .mortal = true};
    TRACE("rank %u of %" PRIu64 " is user%u", rank, mesh, self->number);
    users.deeds_left += 15;
    begin(self, sim_client_open(self->number, channel, &self->home));
    greet(self);
    return self;
}

unsigned sim_user_number(const sim_user *self) {
    return self->number;
}

void sim_users_start(unsigned hosts, unsigned deeds, bool heavy) {
    users.count = 1 + sim_below(3);
    users.hosts = hosts;
    users.deeds_left = deeds;
    users.heavy = heavy;
    users.floods = heavy && sim_one_in(3);
    users.with_actors = sim_one_in(2);
    for (unsigned i = 0; i < users.count; i++) {
        sim_user *self = &users.all[i];
        mw_identity identity;
        char name[16];
        *self = (sim_user){.number = i, .mortal = i > 0 && sim_one_in(3)};
        snprintf(name, sizeof name, "user%u", i);
        MUST(mw_identity_init(&identity, "lab", MW_ROLE_MEMBER, name, &err));
        begin(self,
              sim_client_connect(i, &identity, self->mortal ? SHORT_LEASE_SECONDS : LEASE_SECONDS));
        greet(self);
    }
}

bool sim_users_are_connected(void) {
    bool connected = true;
    EACH_USER(each)
    connected &= each->greeted;
    return connected;
}

bool sim_users_are_done(void) {
    return !users.deeds_left;
}

bool sim_users_kill_one(void) {
    sim_user *victim = &users.all[sim_below(users.count)];
    if (!victim->client || !victim->mortal || victim->client->home)
        return false;
    TRACE("FAULT: user%u is killed", victim->number);
    sim_user_depart(victim);
    return true;
}

const char *sim_users_find_debt(void) {
    static char text[64];
    EACH_USER(each) {
        const errand *oldest = each->errands;
        if (oldest && oldest->message)
            snprintf(text, sizeof text, "call %d has not ended", oldest->message->id);
        else if (oldest)
            snprintf(text, sizeof text, "user%u's request %" PRIu64 " has not ended", each->number,
                     oldest->future->sequence);
        else if (each->client->acknowledged < each->client->last_cast || each->leaving)
            snprintf(text, sizeof text, "user%u's %s has not been acknowledged", each->number,
                     each->leaving ? "farewell" : "last cast");
        else
            continue;
        return text;
    }
    return NULL;
}

void sim_users_call_roll(void) {
    EACH_USER(each) {
        greet(each);
        for (int i = 0; i < sim_history.mesh_count; i++) {
            sim_mesh *mesh = &sim_history.meshes[i];
            if (!each->meshes[i] || mesh->ending)
                continue;
            sim_message *message = sim_history_add_message((sim_message){
                .sender = each->number, .mesh = mesh, .ranks = (1U << mesh->size) - 1});
            errand roll = call(each, message, each->meshes[i],
                               &(mw_call_options){.size = sizeof(mw_call_options)});
            roll.kind = ROLL_CALL;
            await(each, roll);
        }
        take_stock(each);
    }
}

/* Credit comes back in steps, so less than a step may be owed. */
void sim_users_check_credit(void) {
    EACH_USER(each) {
        for (int i = 0; i < sim_history.mesh_count; i++) {
            const mw_mesh *mesh = each->meshes[i];
            if (!mesh || sim_history.meshes[i].ending)
                continue;
            mw_session_lock(each->client);
            mw_status status = mw_accounts_charge_with_barrier(
                each->client, mesh->id, sim_history.meshes[i].size, &mesh->shape.region,
                MW_WINDOW - MW_CREDIT_STEP, NULL, NULL);
            mw_session_unlock(each->client);
            CHECK(status == MW_OK, "user%u lacks credit at %" PRIu64, each->number, mesh->id);
        }
    }
}

void sim_users_leave(void) {
    EACH_USER(each) {
        abandon_meshes(each);
        if ((each->leaving = !each->client->home))
            mw_lease_end(each->client->transport);
    }
}
