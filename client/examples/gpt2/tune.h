/* Fine-tuning on a text, with AdamW and without dropout. */
#ifndef GPT2_TUNE_H
#define GPT2_TUNE_H

#include "model.h"
#include "tokenise.h"

/* Is told the mean loss of a step's batch, from before that step's update. Steps count from 1. */
typedef void loss_report(void *context, int step, double loss);

typedef struct tuning {
    const tokens *text; /* longer than a row */
    int steps;
    int rows, length;     /* of a batch */
    size_t micro_batches; /* at most */
    mw_schedule schedule;
    double rate;
    loss_report *report;
    void *context;
} tuning;

/* The rows are the text's consecutive stretches, and start again at its end. Each token's target is
 * the next. */
MW_CHECK mw_status tune(model *m, const tuning *plan, mw_error *err);

#endif
