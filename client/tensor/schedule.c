/* Time is cut into ticks. In each, a stage makes at most one pass, and what the passes give is sent
 * at its end. The ticks only order the steps: nothing waits for one.
 *
 * A micro-batch moves one stage a tick. In GPipe one starts at every tick. In 1F1B one starts at
 * every second tick and turns round at once, so the passes back fall into the gaps, and neighbours
 * swap a result for a gradient at one meeting. */
#include "client/tensor/schedule.h"

static int64_t spacing(const mw_timetable *t) {
    return t->schedule == MW_1F1B && !t->forward_only ? 2 : 1;
}

/* The tick at which a stage makes its first pass of that kind. */
static int64_t first_tick(const mw_timetable *t, mw_step_kind kind, int64_t stage) {
    int64_t turn = t->stages + (t->schedule == MW_GPIPE ? t->micro_batches - 1 : 0);
    return kind == MW_STEP_FORWARD ? stage : turn + t->stages - 1 - stage;
}

/* Adds a step of the kind `what`, if the stage makes such a pass in this tick. */
static mw_step *add(const mw_timetable *t, int64_t tick, mw_step_kind pass, uint32_t stage,
                    mw_step_kind what, mw_step *steps) {
    int64_t since = tick - first_tick(t, pass, stage);
    if (since < 0 || since % spacing(t) || since / spacing(t) >= t->micro_batches ||
        (pass == MW_STEP_BACKWARD && t->forward_only))
        return steps;
    *steps = (mw_step){what, stage, (uint32_t)(since / spacing(t))};
    return steps + 1;
}

/* The sends that are furthest along go first, so that a stage gives before it takes. */
static mw_step *write_tick(const mw_timetable *t, int64_t tick, mw_step *steps) {
    for (uint32_t stage = 0; stage < t->stages; stage++) {
        steps = add(t, tick, MW_STEP_FORWARD, stage, MW_STEP_FORWARD, steps);
        steps = add(t, tick, MW_STEP_BACKWARD, stage, MW_STEP_BACKWARD, steps);
    }
    for (uint32_t stage = t->stages - 1; stage-- > 0;)
        steps = add(t, tick, MW_STEP_FORWARD, stage, MW_STEP_SEND_RESULT, steps);
    for (uint32_t stage = 1; stage < t->stages; stage++)
        steps = add(t, tick, MW_STEP_BACKWARD, stage, MW_STEP_SEND_GRADIENT, steps);
    return steps;
}

size_t mw_timetable_count(const mw_timetable *t) {
    return (2 * (size_t)t->stages - 1) * t->micro_batches * (t->forward_only ? 1 : 2);
}

void mw_timetable_write(const mw_timetable *t, mw_step *steps) {
    const mw_step *end = steps + mw_timetable_count(t);
    for (int64_t tick = 0; steps < end; tick++)
        steps = write_tick(t, tick, steps);
}
