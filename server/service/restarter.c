#include "server/service/restarter.h"

#include "api/clock.h"

#define BACKOFF_CEILING (30 * MW_SECOND)

static int64_t delay(const mw_restarter *self, uint32_t restarts) {
    int64_t wait = self->backoff;
    for (; restarts && wait && wait < BACKOFF_CEILING; restarts--)
        wait = 2 * wait < BACKOFF_CEILING ? 2 * wait : BACKOFF_CEILING;
    return wait;
}

static void set_state(mw_restarter *self, mw_member_record *member, mw_member_state state) {
    self->waiting -= member->state == MW_MEMBER_WAITING;
    self->waiting += state == MW_MEMBER_WAITING;
    member->state = state;
}

static void fail(mw_restarter *self, mw_member_record *member, int64_t now,
                 mw_restart_actions *actions) {
    if (member->state == MW_MEMBER_UP && member->restarts < self->limit) {
        member->due = now + delay(self, member->restarts);
        if (self->whole_mesh && !self->waiting) {
            self->due = member->due;
            actions->halt = true;
        }
        set_state(self, member, MW_MEMBER_WAITING);
        actions->tick = !self->whole_mesh             ? member->due
                        : self->waiting == self->size ? self->due
                                                      : MW_NEVER;
    } else if (member->state == MW_MEMBER_UP) {
        set_state(self, member, MW_MEMBER_DOWN);
    }
    actions->will_restart = member->state == MW_MEMBER_WAITING;
}

static void lose(mw_restarter *self, mw_restart_event event) {
    if (self->whole_mesh)
        self->limit = 0;
    for (uint32_t rank = 0; rank < self->size; rank++)
        if (rank - event.first < event.count ||
            (self->whole_mesh && self->members[rank].state == MW_MEMBER_WAITING))
            set_state(self, &self->members[rank], MW_MEMBER_DOWN);
}

static void start(mw_restarter *self, uint32_t rank, mw_restart_actions *actions) {
    set_state(self, &self->members[rank], MW_MEMBER_UP);
    actions->incarnation = ++self->members[rank].restarts + 1;
    if (!actions->count++)
        actions->first = rank;
}

static void tick_whole(mw_restarter *self, int64_t now, mw_restart_actions *actions) {
    if (self->waiting < self->size)
        return;
    if (now < self->due)
        actions->tick = self->due;
    for (uint32_t rank = 0; now >= self->due && rank < self->size; rank++)
        start(self, rank, actions);
}

/* Starts one run of neighbours, and asks for another tick if more are due. */
static void tick_ranks(mw_restarter *self, int64_t now, mw_restart_actions *actions) {
    for (uint32_t rank = 0; self->waiting && rank < self->size; rank++) {
        const mw_member_record *member = &self->members[rank];
        if (member->state != MW_MEMBER_WAITING)
            continue;
        bool joins = !actions->count || (rank == actions->first + actions->count &&
                                         member->restarts + 2 == actions->incarnation);
        if (member->due <= now && joins)
            start(self, rank, actions);
        else if (member->due < actions->tick)
            actions->tick = member->due;
    }
}

mw_restart_actions mw_restarter_step(mw_restarter *self, mw_restart_event event, int64_t now) {
    mw_restart_actions actions = {.tick = MW_NEVER};
    if (event.kind == MW_RESTART_TICK)
        (self->whole_mesh ? tick_whole : tick_ranks)(self, now, &actions);
    else if (event.kind == MW_RESTART_LOST)
        lose(self, event);
    else
        fail(self, &self->members[event.first], now, &actions);
    return actions;
}
