#include "idx.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>

enum {
    TYPE_UNSIGNED_BYTE = 8,
    DATA_MAX = 1 << 30
};

static mw_status check_stream(gzFile stream, mw_error *err) {
    int code;
    gzerror(stream, &code);
    if (code == Z_ERRNO)
        return MW_FAIL(err, MW_IO_ERROR, "%s", strerror(errno));
    if (code == Z_BUF_ERROR)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the compressed data is cut short");
    if (code != Z_OK)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the compressed data is damaged");
    return MW_OK;
}

static mw_status read_exactly(gzFile stream, void *data, unsigned size, const char *what,
                              mw_error *err) {
    int got = gzread(stream, data, size);
    MW_TRY(check_stream(stream, err));
    if (got != (int)size)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%s is cut short: it has %d of %u bytes", what,
                       got, size);
    return MW_OK;
}

static mw_status read_header(gzFile stream, int dims, idx_file *file, unsigned *size,
                             mw_error *err) {
    uint8_t word[4];
    uint64_t total = 1;
    MW_TRY(read_exactly(stream, word, sizeof word, "the header", err));
    if (word[0] || word[1] || word[2] != TYPE_UNSIGNED_BYTE || word[3] != dims)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "not a %d-dimensional IDX file of bytes", dims);
    for (int dim = 0; dim < dims; dim++) {
        MW_TRY(read_exactly(stream, word, sizeof word, "the header", err));
        file->sizes[dim] = (uint32_t)word[0] << 24 | word[1] << 16 | word[2] << 8 | word[3];
        total *= file->sizes[dim];
        if (total == 0 || total > DATA_MAX)
            return MW_FAIL(err, MW_INVALID_ARGUMENT, "the header gives no data, or over 1 GiB");
    }
    *size = (unsigned)total;
    return MW_OK;
}

static mw_status read_stream(gzFile stream, int dims, idx_file *file, mw_error *err) {
    unsigned size;
    MW_TRY(read_header(stream, dims, file, &size, err));
    if (!(file->data = malloc(size)))
        return MW_FAIL(err, MW_NO_MEMORY, "out of memory");
    MW_TRY(read_exactly(stream, file->data, size, "the data", err));
    /* Reaching the end is also what has the checksum checked. */
    if (gzgetc(stream) != -1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "there is more data than the header says");
    return check_stream(stream, err);
}

mw_status idx_read(const char *folder, const char *name, int dims, idx_file *file, mw_error *err) {
    char path[PATH_MAX];
    *file = (idx_file){0};
    if (snprintf(path, sizeof path, "%s/%s.gz", folder, name) >= (int)sizeof path)
        return MW_FAIL(err, MW_TOO_LARGE, "the data folder's path is too long");
    if (access(path, F_OK) != 0)
        path[strlen(path) - strlen(".gz")] = '\0';
    gzFile stream = gzopen(path, "rbe");
    if (!stream)
        return MW_FAIL(err, MW_IO_ERROR, "cannot open %s/%s, with or without .gz: %s", folder, name,
                       strerror(errno));
    gzbuffer(stream, 1 << 17);
    mw_error cause;
    mw_status status = read_stream(stream, dims, file, &cause);
    gzclose(stream);
    if (status == MW_OK)
        return MW_OK;
    free(file->data);
    file->data = NULL;
    return MW_FAIL(err, status, "%s: %s", path, cause.message);
}
