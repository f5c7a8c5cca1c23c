/* Random failures, losses and ticks against a model of the members. */
#include "api/clock.h"
#include "server/service/restarter.h"
#include "tests/random.h"

#define SIZE_MOST 6

typedef struct world {
    mw_restarter restarter;
    mw_member_record records[SIZE_MOST];
    struct {
        bool down, lost, doomed, promised;
        uint32_t restarts;
        int64_t failed_at;
    } members[SIZE_MOST];
    uint32_t limit;
    int64_t now, tick, halted_at;
} world;

static void check_start(world *self, uint32_t rank, uint32_t incarnation) {
    int64_t since = self->restarter.whole_mesh ? self->halted_at : self->members[rank].failed_at;
    int64_t wait = self->restarter.backoff << self->members[rank].restarts;
    assert_true(self->members[rank].down && self->members[rank].promised);
    assert_false(self->members[rank].lost);
    assert_true(self->now - since >= (wait < 30 * MW_SECOND ? wait : 30 * MW_SECOND));
    assert_int_equal(incarnation, ++self->members[rank].restarts + 1);
    assert_true(self->members[rank].restarts <= self->limit);
    self->members[rank].down = self->members[rank].promised = self->members[rank].doomed = false;
}

static bool apply(world *self, mw_restart_event event) {
    mw_restart_actions actions = mw_restarter_step(&self->restarter, event, self->now);
    bool whole = self->restarter.whole_mesh;
    assert_true(whole ? !actions.count || actions.count == self->restarter.size : !actions.halt);
    self->halted_at = actions.halt ? self->now : self->halted_at;
    for (uint32_t rank = 0; actions.halt && rank < self->restarter.size; rank++)
        self->members[rank].doomed = true;
    for (uint32_t i = 0; i < actions.count; i++)
        check_start(self, actions.first + i, actions.incarnation);
    self->tick = actions.tick < self->tick ? actions.tick : self->tick;
    return actions.will_restart;
}

static void fail_member(world *self, uint32_t rank) {
    bool hopeless = self->members[rank].restarts == self->limit;
    if (self->members[rank].down)
        return;
    for (uint32_t i = 0; self->restarter.whole_mesh && i < self->restarter.size; i++)
        hopeless |= self->members[i].lost;
    self->members[rank].down = true;
    self->members[rank].failed_at = self->now;
    self->members[rank].promised = apply(self, (mw_restart_event){MW_RESTART_FAILED, rank, 1});
    assert_int_equal(self->members[rank].promised, !hopeless);
}

static void lose_member(world *self, uint32_t rank) {
    self->members[rank].down = self->members[rank].lost = true;
    for (uint32_t i = 0; i < self->restarter.size; i++)
        self->members[i].promised &= i != rank && !self->restarter.whole_mesh;
    assert_false(apply(self, (mw_restart_event){MW_RESTART_LOST, rank, 1}));
}

static void pass_time(world *self, int64_t time) {
    self->now += time;
    while (self->tick <= self->now) {
        self->tick = MW_NEVER;
        apply(self, (mw_restart_event){.kind = MW_RESTART_TICK});
    }
}

static void run_schedule(void) {
    world self = {.limit = random_below(8), .tick = MW_NEVER};
    uint32_t size = 1 + random_below(SIZE_MOST);
    self.restarter = (mw_restarter){self.limit, random_below(2), (1 + random_below(3)) * MW_SECOND,
                                    size, .members = self.records};
    for (int step = 0; step < 200; step++) {
        uint32_t draw = random_below(200);
        if (draw == 0)
            lose_member(&self, random_below(size));
        else if (draw < 100)
            fail_member(&self, random_below(size));
        else
            pass_time(&self, random_below(5000) * MW_SECOND / 1000);
    }
    for (uint32_t rank = 0; rank < size; rank++)
        if (self.members[rank].doomed)
            fail_member(&self, rank);
    pass_time(&self, 30 * MW_SECOND);
    for (uint32_t rank = 0; rank < size; rank++)
        assert_false(self.members[rank].promised);
}

static void restarts_come_as_promised_never_early_and_within_the_count(void **state) {
    (void)state;
    seed_random();
    for (int schedule = 0; schedule < 5000; schedule++)
        run_schedule();
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(restarts_come_as_promised_never_early_and_within_the_count),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
