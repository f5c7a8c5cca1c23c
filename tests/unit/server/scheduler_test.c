/* The order of the queue, and a simulated cluster that follows it. */
#include "server/service/placement.h"
#include "server/service/scheduler.h"
#include "tests/random.h"

enum {
    TENANTS = 3,
    HOSTS = 4,
    GPUS = 4,
    JOBS_MAX = 4096
};

static const char tenants[TENANTS];

static void expect_order(mw_waiter *waiters, size_t count, const char *expected) {
    mw_waiter *order[16];
    char arrivals[17] = "";
    for (size_t i = 0; i < count; i++) {
        waiters[i].arrival = i;
        order[i] = &waiters[i];
    }
    mw_waiters_order(order, count);
    for (size_t i = 0; i < count; i++)
        arrivals[i] = (char)('0' + order[i]->arrival);
    assert_string_equal(arrivals, expected);
}

#define OF(number, ...)                                                                            \
    { .tenant = &tenants[number], .gpus = 1, __VA_ARGS__ }

static void tenants_take_turns_by_their_shares(void **unused) {
    (void)unused;
    mw_waiter equal[] = {OF(0, .share = 1), OF(0, .share = 1), OF(0, .share = 1), OF(1, .share = 1),
                         OF(1, .share = 1)};
    mw_waiter doubled[] = {OF(0, .share = 1), OF(0, .share = 1), OF(1, .share = 2),
                           OF(1, .share = 2), OF(1, .share = 2)};
    mw_waiter holding[] = {OF(0, .share = 1, .held = 8), OF(1, .share = 1), OF(1, .share = 1)};
    expect_order(equal, 5, "03142");
    expect_order(doubled, 5, "02314");
    expect_order(holding, 3, "120");
}

static void a_priority_counts_only_within_its_tenant(void **unused) {
    (void)unused;
    mw_waiter waiters[] = {OF(0, .share = 1), OF(1, .share = 1, .priority = -1), OF(1, .share = 1),
                           OF(1, .share = 1, .priority = 99)};
    expect_order(waiters, 4, "0321");
}

typedef struct job {
    mw_waiter waiter;
    mw_shape shape;
    uint32_t on[HOSTS];
    int ends; /* 0 while it waits */
} job;

typedef struct world {
    job jobs[JOBS_MAX];
    size_t count;
    uint32_t free[HOSTS];
    uint64_t held[TENANTS];
} world;

static job *submit(world *w, size_t tenant, const char *shape, int32_t priority) {
    job *self = &w->jobs[w->count];
    REQUIRE(w->count < JOBS_MAX);
    *self =
        (job){.waiter = {self, &tenants[tenant], 1, .arrival = w->count++, .priority = priority}};
    SUCCEEDS(mw_shape_parse(&self->shape, shape, &err));
    self->waiter.gpus = mw_shape_count(&self->shape);
    return self;
}

static size_t tenant_of(const job *self) {
    return (size_t)((const char *)self->waiter.tenant - tenants);
}

static bool try_to_start(world *w, job *self, uint32_t reserved[HOSTS]) {
    static const char *const names[] = {"a", "b", "c", "d"};
    uint32_t hosts = mw_placement_hosts(&self->shape);
    mw_offer offers[HOSTS];
    for (size_t i = 0; i < HOSTS; i++)
        offers[i] =
            (mw_offer){&w->free[i], names[i], 1, .gpus = GPUS,
                       .free_gpus = w->free[i] > reserved[i] ? w->free[i] - reserved[i] : 0};
    bool fits = mw_placement_choose(offers, HOSTS, &self->shape, MW_CUDA, NULL) == MW_OK;

    if (!fits)
        mw_placement_choose_nearest(offers, HOSTS, &self->shape);
    for (uint32_t i = 0; i < hosts; i++) {
        size_t host = (size_t)((uint32_t *)offers[i].host - w->free);
        reserved[host] += fits ? 0 : self->waiter.gpus / hosts;
        w->free[host] -= self->on[host] = fits ? self->waiter.gpus / hosts : 0;
    }
    return fits;
}

/* Gives how many are left waiting. */
static size_t step(world *w, int now) {
    static mw_waiter *order[JOBS_MAX];
    uint32_t reserved[HOSTS] = {0};
    size_t count = 0;
    for (job *each = w->jobs; each < w->jobs + w->count; each++) {
        for (size_t host = 0; each->ends == now && host < HOSTS; host++) {
            w->free[host] += each->on[host];
            w->held[tenant_of(each)] -= each->on[host];
        }
        if (!each->ends)
            order[count++] = &each->waiter;
    }
    for (size_t i = 0; i < count; i++)
        order[i]->held = w->held[tenant_of(order[i]->context)];
    mw_waiters_order(order, count);
    size_t left = count;
    for (size_t i = 0; i < count; i++) {
        job *self = order[i]->context;
        if (!try_to_start(w, self, reserved))
            continue;
        self->ends = now + 1 + (int)random_below(5);
        w->held[tenant_of(self)] += self->waiter.gpus;
        mw_waiters_note_admission(order, count, self->waiter.arrival);
        order[i] = NULL;
        left--;
    }
    return left;
}

/* Small meshes, its own tenant's urgent ones among them, keep the cluster full all the while. */
static void a_mesh_that_needs_the_whole_cluster_does_not_starve(void **unused) {
    static world w;
    (void)unused;
    for (int schedule = 0; schedule < 200; schedule++) {
        const job *large = NULL;
        size_t waiting = 0;
        w.count = 0;
        memset(w.held, 0, sizeof w.held);
        for (size_t host = 0; host < HOSTS; host++)
            w.free[host] = GPUS;
        for (int now = 1; !large || !large->ends; now++) {
            for (; waiting < 20; waiting++)
                submit(&w, random_below(TENANTS), random_below(3) ? "gpu=1" : "gpu=2", 1);
            if (now == 10)
                large = submit(&w, 0, "host=4,gpu=4", 0);
            waiting = step(&w, now);
            assert_in_range(now, 1, 100);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tenants_take_turns_by_their_shares),
        cmocka_unit_test(a_priority_counts_only_within_its_tenant),
        cmocka_unit_test(a_mesh_that_needs_the_whole_cluster_does_not_starve),
    };
    seed_random();
    return cmocka_run_group_tests(tests, NULL, NULL);
}
