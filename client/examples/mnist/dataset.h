/* Labelled images, dealt out to the ranks that train on them. */
#ifndef MNIST_DATASET_H
#define MNIST_DATASET_H

#include <milkweed/value.h>

enum {
    SIDE = 28,
    PIXELS = SIDE * SIDE,
    CLASSES = 10,
    BATCH = 128,
    NO_LABEL = -100 /* what cross_entropy ignores */
};

/* Each batch is dealt like cards, so that any number of ranks can share it. Every rank gets `share`
 * rows of every batch; where the cards run out, those are blanks with NO_LABEL. */
typedef struct dataset {
    int64_t count; /* of images, blanks aside */
    int64_t ranks;
    int64_t batches;
    int64_t share;
    int64_t rows;    /* that each rank has: batches x share */
    uint8_t *images; /* [ranks, rows, PIXELS] */
    int64_t *labels; /* [ranks, rows] */
} dataset;

/* Reads the part "train" or "t10k" from a folder, and keeps at most `limit` images. */
MW_CHECK mw_status dataset_load(dataset *set, const char *folder, const char *part, int64_t limit,
                                uint32_t ranks, mw_error *err);
void dataset_clear(dataset *set);

mw_array dataset_images(const dataset *set);

/* An int64 array of [ranks, rows], as the labels are. */
mw_array dataset_column(const dataset *set, const int64_t *values);

/* Fills [ranks, rows] with an order for each rank's rows. Blanks keep their places, so that batches
 * keep their sizes. */
void dataset_shuffle(const dataset *set, unsigned short random[3], int64_t *order);

#endif
