#include "server/proc/meetings.h"

#include "api/clock.h"
#include "api/status.h"
#include "server/proc/actor.h"

#include <stdlib.h>
#include <utlist.h>

/* How often a waiting actor looks for a cancellation, or for the failure of the engines. */
#define LOOK_SECONDS 0.02

typedef enum presence {
    AWAITED = 0,
    PRESENT,
    GONE
} presence;

/* Whichever side comes first makes it, and whichever goes last frees it. */
typedef struct mw_meeting {
    uint64_t ticket;
    presence engine, actor;
    mw_invocation *call; /* while the engine is present */
    mw_error error;      /* of the side that went first; or else MW_OK */
    mw_resident *guest;  /* NULL once that has ended */
    struct mw_meeting *prev, *next;
} meeting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;
static mw_resident *residents;

/* These need the lock. */

static void wait_until(int64_t deadline) {
    struct timespec time = mw_timespec(deadline);
    if (deadline == MW_NEVER)
        pthread_cond_wait(&changed, &lock);
    else
        pthread_cond_clockwait(&changed, &lock, CLOCK_MONOTONIC, &time);
}

static meeting *find_or_add(mw_resident *guest, uint64_t ticket) {
    meeting *found;
    DL_SEARCH_SCALAR(guest->meetings, found, ticket, ticket);
    if (found)
        return found;
    /* Without it, the other side could not be told. */
    if (!(found = calloc(1, sizeof *found)))
        mw_proc_give_up("out of memory for a call with tensors");
    found->ticket = ticket;
    found->guest = guest;
    DL_APPEND(guest->meetings, found);
    return found;
}

static void go(meeting *self, presence *side, const mw_error *error) {
    *side = GONE;
    if (error && self->error.code == MW_OK)
        self->error = *error;
    pthread_cond_broadcast(&changed);
    if (self->engine != GONE || self->actor != GONE)
        return;
    if (self->guest)
        DL_DELETE(self->guest->meetings, self);
    free(self);
}

/* Gives how long an engine here is to be waited for, or fails if none will come. */
static mw_status find_patience(double *patience, mw_error *err) {
    mw_error cause = {MW_NOT_FOUND, "the proc has no engine"};
    *patience = 0;
    for (const mw_resident *each = residents; each; each = each->next)
        if (each->patience > *patience && mw_actor_check_peers(each->actor, &cause) == MW_OK)
            *patience = each->patience;
    return *patience > 0
               ? MW_OK
               : MW_FAIL(err, cause.code, "the call's tensors will not come: %s", cause.message);
}

static mw_status await_engine(mw_actor *actor, const meeting *self, mw_error *err) {
    for (int64_t start = mw_now(); self->engine == AWAITED;) {
        double patience;
        MW_TRY(find_patience(&patience, err));
        if ((double)(mw_now() - start) / MW_SECOND > patience)
            return MW_FAIL(err, MW_TIMEOUT, "the call's tensors have not come in %g seconds",
                           patience);
        wait_until(mw_deadline(LOOK_SECONDS));
        pthread_mutex_unlock(&lock);
        mw_actor_take_withdrawals(actor);
        pthread_mutex_lock(&lock);
        if (actor->current->abandoned)
            return MW_FAIL(err, MW_CANCELLED, "the call was cancelled");
    }
    return self->engine == GONE ? MW_FAIL(err, self->error.code, "%s", self->error.message) : MW_OK;
}

static mw_status arrive(uint64_t mesh, uint64_t ticket, meeting **self, mw_error *err) {
    mw_resident *guest = residents;
    while (guest && guest->actor->setup->mesh != mesh)
        guest = guest->next;
    if (!guest)
        return MW_FAIL(err, MW_STOPPED, "the proc has no such actor, or no longer");
    *self = find_or_add(guest, ticket);
    if ((*self)->engine != AWAITED)
        return MW_FAIL(err, MW_ALREADY_EXISTS, "its ticket is in use");
    (*self)->engine = PRESENT;
    return MW_OK;
}

static mw_status await_handler(meeting *self, double patience, mw_error *err) {
    int64_t deadline = mw_deadline(patience);
    pthread_cond_broadcast(&changed);
    while (self->actor == PRESENT || (self->actor == AWAITED && mw_now() < deadline))
        wait_until(self->actor == PRESENT ? MW_NEVER : deadline);
    if (self->actor == AWAITED)
        mw_error_set(&self->error, MW_TIMEOUT, "the actor has not come to the call in %g seconds",
                     patience);
    mw_status status = self->error.code;
    if (status != MW_OK)
        *err = self->error;
    go(self, &self->engine, NULL);
    return status;
}

/* These take it. */

void mw_meetings_enter(mw_actor *actor) {
    pthread_mutex_lock(&lock);
    actor->resident.actor = actor;
    DL_APPEND(residents, &actor->resident);
    pthread_mutex_unlock(&lock);
}

void mw_meetings_leave(mw_actor *actor) {
    static const mw_error ended = {MW_STOPPED, "the actor ended before it came to the call"};
    pthread_mutex_lock(&lock);
    DL_DELETE(residents, &actor->resident);
    for (meeting *each = actor->resident.meetings, *next; each; each = next) {
        next = each->next;
        each->guest = NULL;
        each->engine = each->engine == AWAITED ? GONE : each->engine;
        go(each, &each->actor, each->actor == GONE ? NULL : &ended);
    }
    actor->resident.meetings = NULL;
    actor->resident.actor = NULL;
    pthread_mutex_unlock(&lock);
}

mw_status mw_meeting_attend(mw_actor *actor, uint64_t ticket, mw_invocation **call, mw_error *err) {
    pthread_mutex_lock(&lock);
    meeting *self = find_or_add(&actor->resident, ticket);
    mw_status status = MW_FAIL(err, MW_ALREADY_EXISTS, "its ticket is in use");
    if (self->actor == AWAITED) {
        self->actor = PRESENT;
        status = await_engine(actor, self, err);
    }
    if (status == MW_OK)
        *call = self->call;
    pthread_mutex_unlock(&lock);
    return status;
}

void mw_meeting_end(mw_actor *actor, uint64_t ticket, const mw_error *failure) {
    pthread_mutex_lock(&lock);
    meeting *self = find_or_add(&actor->resident, ticket);
    if (self->actor != GONE)
        go(self, &self->actor, failure);
    pthread_mutex_unlock(&lock);
}

void mw_meeting_decline(void *actor, uint64_t ticket) {
    static const mw_error cancelled = {MW_CANCELLED, "the call was cancelled"};
    mw_resident *guest = &((mw_actor *)actor)->resident;
    pthread_mutex_lock(&lock);
    meeting *self = guest->actor ? find_or_add(guest, ticket) : NULL;
    if (self && self->actor == AWAITED)
        go(self, &self->actor, &cancelled);
    pthread_mutex_unlock(&lock);
}

void mw_meetings_host(mw_actor *engine, double patience) {
    pthread_mutex_lock(&lock);
    engine->resident.patience = patience;
    pthread_mutex_unlock(&lock);
}

mw_status mw_meeting_lend(mw_actor *engine, uint64_t mesh, uint64_t ticket, mw_invocation *call,
                          mw_error *err) {
    meeting *self;
    pthread_mutex_lock(&lock);
    mw_status status = arrive(mesh, ticket, &self, err);
    if (status == MW_OK) {
        self->call = call;
        status = await_handler(self, engine->resident.patience, err);
    }
    pthread_mutex_unlock(&lock);
    return status;
}

void mw_meeting_withhold(uint64_t mesh, uint64_t ticket, const mw_error *poison) {
    meeting *self;
    pthread_mutex_lock(&lock);
    if (arrive(mesh, ticket, &self, NULL) == MW_OK)
        go(self, &self->engine, poison);
    pthread_mutex_unlock(&lock);
}
