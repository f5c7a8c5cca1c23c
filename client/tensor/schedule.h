/* The order in which a pipeline's work is issued. */
#ifndef MW_CLIENT_TENSOR_SCHEDULE_H
#define MW_CLIENT_TENSOR_SCHEDULE_H

#include <milkweed/pipeline.h>

typedef enum mw_step_kind {
    MW_STEP_FORWARD,
    MW_STEP_BACKWARD,
    MW_STEP_SEND_RESULT,   /* to the next stage */
    MW_STEP_SEND_GRADIENT, /* to the stage before */
} mw_step_kind;

typedef struct mw_step {
    mw_step_kind kind;
    uint32_t stage;
    uint32_t micro_batch;
} mw_step;

typedef struct mw_timetable {
    uint32_t stages, micro_batches; /* at least one of each */
    mw_schedule schedule;
    bool forward_only;
} mw_timetable;

size_t mw_timetable_count(const mw_timetable *timetable);

/* Writes that many steps. An engine runs those of its stage in this order, and a send holds both of
 * its ends until they have reached it. Even so, stages of equal cost wait only while the pipeline
 * fills and drains. */
void mw_timetable_write(const mw_timetable *timetable, mw_step *steps);

#endif
