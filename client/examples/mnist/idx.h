/* IDX files of bytes, as MNIST and Fashion-MNIST come. */
#ifndef MNIST_IDX_H
#define MNIST_IDX_H

#include <milkweed/status.h>
#include <stdint.h>

typedef struct idx_file {
    uint32_t sizes[3];
    uint8_t *data; /* for the caller to free */
} idx_file;

/* Reads FOLDER/NAME.gz or else FOLDER/NAME, which must have `dims` dimensions: at most three. */
MW_CHECK mw_status idx_read(const char *folder, const char *name, int dims, idx_file *file,
                            mw_error *err);

#endif
