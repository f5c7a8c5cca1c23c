#include "dataset.h"

#include "idx.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static mw_status check_files(const idx_file *images, const idx_file *labels, const char *part,
                             mw_error *err) {
    if (images->sizes[1] != SIDE || images->sizes[2] != SIDE)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the %s images are %u x %u, not 28 x 28", part,
                       images->sizes[1], images->sizes[2]);
    if (images->sizes[0] != labels->sizes[0])
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "there are %u %s images, but %u labels",
                       images->sizes[0], part, labels->sizes[0]);
    for (uint32_t i = 0; i < labels->sizes[0]; i++)
        if (labels->data[i] >= CLASSES)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s label %u is %d; the classes are 0 to %d",
                           part, i, labels->data[i], CLASSES - 1);
    return MW_OK;
}

static mw_status deal(dataset *set, const idx_file *images, const idx_file *labels, mw_error *err) {
    set->batches = (set->count + BATCH - 1) / BATCH;
    set->share = (BATCH + set->ranks - 1) / set->ranks;
    set->rows = set->batches * set->share;
    size_t total = (size_t)(set->ranks * set->rows);
    set->images = calloc(total, PIXELS);
    set->labels = calloc(total, sizeof *set->labels);
    if (!set->images || !set->labels)
        return MW_FAIL(err, MW_NO_MEMORY, "out of memory");
    for (size_t row = 0; row < total; row++)
        set->labels[row] = NO_LABEL;
    for (int64_t i = 0; i < set->count; i++) {
        int64_t card = i % BATCH;
        int64_t row = card % set->ranks * set->rows + i / BATCH * set->share + card / set->ranks;
        memcpy(set->images + row * PIXELS, images->data + i * PIXELS, PIXELS);
        set->labels[row] = labels->data[i];
    }
    return MW_OK;
}

static mw_status read_files(const char *folder, const char *part, idx_file *images,
                            idx_file *labels, mw_error *err) {
    char name[64];
    snprintf(name, sizeof name, "%s-images-idx3-ubyte", part);
    MW_TRY(idx_read(folder, name, 3, images, err));
    snprintf(name, sizeof name, "%s-labels-idx1-ubyte", part);
    MW_TRY(idx_read(folder, name, 1, labels, err));
    return check_files(images, labels, part, err);
}

mw_status dataset_load(dataset *set, const char *folder, const char *part, int64_t limit,
                       uint32_t ranks, mw_error *err) {
    idx_file images = {0};
    idx_file labels = {0};
    mw_status status = read_files(folder, part, &images, &labels, err);
    *set = (dataset){.count = labels.sizes[0] < limit ? labels.sizes[0] : limit, .ranks = ranks};
    if (status == MW_OK)
        status = deal(set, &images, &labels, err);
    if (status != MW_OK)
        dataset_clear(set);
    free(images.data);
    free(labels.data);
    return status;
}

void dataset_clear(dataset *set) {
    free(set->images);
    free(set->labels);
    *set = (dataset){0};
}

mw_array dataset_images(const dataset *set) {
    return (mw_array){MW_UINT8, 3, {set->ranks, set->rows, PIXELS}, set->images};
}

mw_array dataset_column(const dataset *set, const int64_t *values) {
    return (mw_array){MW_INT64, 2, {set->ranks, set->rows}, values};
}

static void shuffle_rank(const int64_t *labels, int64_t rows, unsigned short random[3],
                         int64_t *order) {
    for (int64_t row = 0; row < rows; row++) {
        order[row] = row;
        if (labels[row] == NO_LABEL)
            continue;
        int64_t other;
        do
            other = nrand48(random) % (row + 1);
        while (labels[other] == NO_LABEL);
        order[row] = order[other];
        order[other] = row;
    }
}

void dataset_shuffle(const dataset *set, unsigned short random[3], int64_t *order) {
    for (int64_t first = 0; first < set->ranks * set->rows; first += set->rows)
        shuffle_rank(set->labels + first, set->rows, random, order + first);
}
