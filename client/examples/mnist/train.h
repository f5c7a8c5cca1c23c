/* A 784-256-10 network, trained data-parallel: every rank has the whole model and a shard of the
 * data. */
#ifndef MNIST_TRAIN_H
#define MNIST_TRAIN_H

#include "dataset.h"

#include <milkweed/tensor.h>

/* Is told an epoch's mean loss, and the test set's predicted classes as [ranks, rows]. */
typedef mw_status epoch_report(void *context, int epoch, double loss, const int64_t *predictions,
                               mw_error *err);

typedef struct training {
    const dataset *train;
    const dataset *test;
    int epochs;
    epoch_report *report;
    void *context;
} training;

MW_CHECK mw_status train(mw_engines *engines, const training *plan, mw_error *err);

#endif
