/* The test set's metrics, from scorer actors beside the engines. */
#ifndef MNIST_METRICS_H
#define MNIST_METRICS_H

#include "score.h"

#include <milkweed/milkweed.h>

/* Uploads the scorers' module and spawns one on each of the procs. The accumulator adds up their
 * confusion matrices. */
MW_CHECK mw_status metrics_create(const mw_mesh *procs, const dataset *test,
                                  mw_accumulator **metrics, mw_error *err);

MW_CHECK mw_status metrics_gather(const mw_accumulator *metrics, const mw_array *predictions,
                                  confusion *total, mw_error *err);

#endif
