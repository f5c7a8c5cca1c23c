/* How well predictions match labels. */
#ifndef MNIST_SCORE_H
#define MNIST_SCORE_H

#include "dataset.h"

/* Counts of images, by label and then by prediction. */
typedef struct confusion {
    int64_t counts[CLASSES][CLASSES];
} confusion;

/* Adds the rows that have a label. */
MW_CHECK mw_status confusion_add(confusion *matrix, const int64_t *labels,
                                 const int64_t *predictions, int64_t rows, mw_error *err);

/* The part of the images that were predicted rightly. */
double confusion_accuracy(const confusion *matrix);

static inline mw_array confusion_array(const confusion *matrix) {
    return (mw_array){MW_INT64, 2, {CLASSES, CLASSES}, matrix->counts};
}

#endif
