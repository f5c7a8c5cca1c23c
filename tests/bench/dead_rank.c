/* How soon the others know when a rank is killed amid collectives: the time from SIGKILL to the end
 * of a waiting fetch, and until every survivor has left and worked off its queue. It fails if
 * either takes a second. */
#include "api/clock.h"
#include "tests/e2e/frail_job.h"

#include <math.h>
#include <pthread.h>
#include <signal.h>

enum {
    TRIALS = 5
};

typedef struct trial {
    const char *name, *shape;
    uint32_t stream;
    bool by_dimension; /* two collectives a round, so that some wait on a survivor */
    bool busy;         /* a survivor is in a long function, which it does not leave */
} trial;

static pid_t victim;
static int64_t killed_at;

static void *kill_soon(void *unused) {
    usleep(100000);
    killed_at = mw_now();
    kill(victim, SIGKILL);
    return unused;
}

static mw_tensor *keep_reducing(mw_scope *s, const trial *t, mw_tensor *x) {
    for (int round = 0; round < 200; round++) {
        mw_tensor *earlier = x;
        mw_tensor *part = t->by_dimension ? mw_all_reduce(s, x, MW_SUM, "host") : mw_alias(s, x);
        x = mw_all_reduce(s, part, MW_SUM, t->by_dimension ? "gpu" : NULL);
        mw_tensor_drop(part);
        mw_tensor_drop(earlier);
    }
    return mw_sum(s, x);
}

/* Raises the two figures, in ms, to this trial's. */
static void run(void **state, const trial *t, double worst[2]) {
    job j = start_frail(state, t->shape, 0, 0);
    mw_scope *s = create_scope_on(j, "", t->stream);
    mw_tensor *x = mw_zeros(s, MW_FLOAT32, 1 << 21);
    pthread_t killer;
    victim = process_of(j, 3);
    if (t->busy)
        detain(state, s, 1, x, "never");
    mw_tensor *sum = keep_reducing(s, t, x);
    REQUIRE(pthread_create(&killer, NULL, kill_soon, NULL) == 0);
    mw_error error;
    mw_status status = mw_tensor_item(sum, NULL, &(double){0}, &error);
    int64_t failed_at = mw_now();
    pthread_join(killer, NULL);
    REQUIRE((status == MW_KILLED || status == MW_COLLECTIVE_FAILED) &&
            strstr(error.message, "SIGKILL"));
    worst[0] = fmax(worst[0], (double)(failed_at - killed_at) / 1e6);
    if (!t->busy) {
        REQUIRE(mw_await(mw_call(j.actors, "sync", "i", 1), NULL) != MW_OK);
        worst[1] = fmax(worst[1], (double)(mw_now() - killed_at) / 1e6);
    }
    mw_scope_destroy(s);
    mw_status ignored = mw_await(mw_stop(j.actors, 0.1), NULL);
    (void)ignored;
    finish(j);
}

int main(void) {
    static const trial trials[] = {
        {"one host", .shape = "gpu=4"},
        {"two hosts", .shape = "host=2,gpu=2"},
        {"by dimension", "host=2,gpu=2", .by_dimension = true},
        {"on stream 1", "host=2,gpu=2", .stream = 1, .by_dimension = true},
        {"a busy survivor", "host=2,gpu=2", .busy = true},
    };
    void *state = cluster_start(2, false);
    bool met = true;
    printf("worst of %d, in ms  fetch failed  survivors free\n", TRIALS);
    for (const trial *t = trials; t < trials + sizeof trials / sizeof *trials; t++) {
        double worst[2] = {0};
        for (int i = 0; i < TRIALS; i++)
            run(&state, t, worst);
        printf(t->busy ? "%-18s %12.0f\n" : "%-18s %12.0f %15.0f\n", t->name, worst[0], worst[1]);
        met &= worst[0] < 1000 && worst[1] < 1000;
    }
    cluster_stop(state);
    if (!met)
        puts("the target was missed");
    return !met;
}
