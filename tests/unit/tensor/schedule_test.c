/* Pipeline schedules, played on engines that keep their order and meet for each send. */
#include "client/tensor/schedule.h"
#include "tests/expect.h"

#include <stdio.h>

enum {
    STAGES_MAX = 7,
    BATCHES_MAX = 12,
    STEPS_MAX = 4 * STAGES_MAX * BATCHES_MAX
};

typedef struct play {
    bool done[4][STAGES_MAX][BATCHES_MAX];
    int clocks[STAGES_MAX];
    int held[STAGES_MAX], most_held[STAGES_MAX];
    int end;
} play;

static int larger(int a, int b) {
    return a > b ? a : b;
}

static bool is_ready(const play *p, const mw_timetable *t, mw_step step) {
    uint32_t s = step.stage;
    uint32_t m = step.micro_batch;
    if (step.kind == MW_STEP_FORWARD)
        return s == 0 || p->done[MW_STEP_SEND_RESULT][s - 1][m];
    if (step.kind == MW_STEP_SEND_RESULT)
        return s + 1 < t->stages && p->done[MW_STEP_FORWARD][s][m];
    if (step.kind == MW_STEP_SEND_GRADIENT)
        return s > 0 && p->done[MW_STEP_BACKWARD][s][m];
    return !t->forward_only && p->done[MW_STEP_FORWARD][s][m] &&
           (s + 1 == t->stages || p->done[MW_STEP_SEND_GRADIENT][s + 1][m]);
}

static void take(play *p, mw_step step, int forward, int backward) {
    uint32_t s = step.stage;
    p->done[step.kind][s][step.micro_batch] = true;
    if (step.kind == MW_STEP_FORWARD || step.kind == MW_STEP_BACKWARD) {
        p->clocks[s] += step.kind == MW_STEP_FORWARD ? forward : backward;
        p->held[s] += step.kind == MW_STEP_FORWARD ? 1 : -1;
    } else {
        uint32_t other = step.kind == MW_STEP_SEND_RESULT ? s + 1 : s - 1;
        p->clocks[s] = p->clocks[other] = larger(p->clocks[s], p->clocks[other]);
    }
    p->most_held[s] = larger(p->most_held[s], p->held[s]);
    p->end = larger(p->end, p->clocks[s]);
}

/* The steps are as many as there are, and none comes twice: so none is missing. */
static play play_out(mw_timetable t, int forward, int backward) {
    mw_step steps[STEPS_MAX];
    play p = {0};
    size_t count = mw_timetable_count(&t);
    assert_int_equal(count, (2 * t.stages - 1) * t.micro_batches * (t.forward_only ? 1 : 2));
    mw_timetable_write(&t, steps);
    for (size_t i = 0; i < count; i++) {
        mw_step step = steps[i];
        REQUIRE(step.stage < t.stages && step.micro_batch < t.micro_batches);
        REQUIRE(!p.done[step.kind][step.stage][step.micro_batch]);
        REQUIRE(!step.micro_batch || p.done[step.kind][step.stage][step.micro_batch - 1]);
        REQUIRE(is_ready(&p, &t, step));
        take(&p, step, forward, backward);
    }
    return p;
}

static void equal_stages_wait_only_to_fill_and_drain(void **state) {
    (void)state;
    static const int costs[][2] = {{1, 1}, {1, 2}, {5, 2}};
    for (uint32_t s = 1; s <= STAGES_MAX; s++)
        for (uint32_t m = 1; m <= BATCHES_MAX; m++)
            for (size_t i = 0; i < sizeof costs / sizeof *costs; i++) {
                int f = costs[i][0];
                int b = costs[i][1];
                int least = (int)(m + s - 1);
                assert_int_equal(play_out((mw_timetable){s, m, MW_GPIPE, false}, f, b).end,
                                 least * (f + b));
                assert_int_equal(play_out((mw_timetable){s, m, MW_1F1B, false}, f, b).end,
                                 least * (f + b));
                assert_int_equal(play_out((mw_timetable){s, m, MW_1F1B, true}, f, b).end,
                                 least * f);
            }
}

static void only_gpipe_holds_every_micro_batch(void **state) {
    (void)state;
    for (uint32_t s = 1; s <= STAGES_MAX; s++)
        for (uint32_t m = 1; m <= BATCHES_MAX; m++) {
            play gpipe = play_out((mw_timetable){s, m, MW_GPIPE, false}, 1, 2);
            play lean = play_out((mw_timetable){s, m, MW_1F1B, false}, 1, 2);
            for (uint32_t stage = 0; stage < s; stage++) {
                assert_int_equal(gpipe.most_held[stage], m);
                assert_int_equal(lean.most_held[stage], s - stage < m ? s - stage : m);
            }
        }
}

static void neighbours_swap_a_result_for_a_gradient(void **state) {
    (void)state;
    mw_timetable t = {2, 3, MW_1F1B, false};
    mw_step steps[STEPS_MAX];
    char text[128] = "";
    mw_timetable_write(&t, steps);
    for (size_t i = 0, at = 0; i < mw_timetable_count(&t); i++)
        at += (size_t)snprintf(text + at, sizeof text - at, "%u%c%u ", steps[i].stage,
                               "FB><"[steps[i].kind], steps[i].micro_batch);
    assert_string_equal(text, "0F0 0>0 1F0 0F1 1B0 0>1 1<0 0B0 1F1 0F2 1B1 0>2 1<1 0B1 1F2 1B2 "
                              "1<2 0B2 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(equal_stages_wait_only_to_fill_and_drain),
        cmocka_unit_test(only_gpipe_holds_every_micro_batch),
        cmocka_unit_test(neighbours_swap_a_result_for_a_gradient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
