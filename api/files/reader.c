#include "api/files/catalog.h"
#include "api/files/gather.h"
#include "api/files/positioned.h"
#include "api/files/read_ahead.h"
#include "api/limits.h"
#include "api/status.h"
#include "api/value.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct mw_tensor_file {
    int fd;
    mw_catalog catalog;
    mw_read_ahead ahead;
    char path[];
};

static mw_status open_file(const char *path, mw_tensor_file **opened, mw_error *err) {
    size_t path_size = strlen(path) + 1;
    mw_tensor_file *file = calloc(1, sizeof *file + path_size);
    if (!file)
        return MW_FAIL_MEMORY(err);
    memcpy(file->path, path, path_size);
    file->ahead = MW_READ_AHEAD_EMPTY;
    /* Without O_NONBLOCK, a named pipe would hang here before it could be refused. */
    file->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    mw_status status =
        file->fd < 0 ? MW_FAIL_CAUSE(err) : mw_catalog_read(&file->catalog, file->fd, err);
    if (status == MW_OK)
        *opened = file;
    else
        mw_tensor_file_destroy(file);
    return status;
}

mw_status mw_tensor_file_open(const char *path, mw_tensor_file **file, mw_error *err) {
    *file = NULL;
    if (!path)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "the path of a tensor file is NULL");
    return mw_blame_file(open_file(path, file, err), "read", path, err);
}

void mw_tensor_file_destroy(mw_tensor_file *file) {
    if (!file)
        return;
    if (file->fd >= 0)
        close(file->fd);
    mw_catalog_clear(&file->catalog);
    mw_read_ahead_clear(&file->ahead);
    free(file);
}

size_t mw_tensor_file_count(const mw_tensor_file *file) {
    return file->catalog.count;
}

const char *mw_tensor_file_get_name(const mw_tensor_file *file, size_t index) {
    return index < file->catalog.count ? file->catalog.entries[index].name : NULL;
}

const mw_value *mw_tensor_file_get_metadata(const mw_tensor_file *file) {
    return file->catalog.metadata;
}

static mw_status blame(const mw_tensor_file *file, mw_status status, mw_error *err) {
    return mw_blame_file(status, "read", file->path, err);
}

mw_status mw_tensor_file_find(const mw_tensor_file *file, const char *name, size_t *index,
                              mw_error *err) {
    return blame(file, mw_catalog_find(&file->catalog, name, index, err), err);
}

mw_status mw_tensor_file_describe(const mw_tensor_file *file, size_t index, mw_array *array,
                                  mw_error *err) {
    const mw_catalog_entry *entry;
    MW_TRY(blame(file, mw_catalog_get(&file->catalog, index, &entry, err), err));
    *array = entry->array;
    return MW_OK;
}

static inline void reverse_each(uint8_t *data, int64_t count, size_t width) {
    for (uint8_t *end = data + (size_t)count * width; data < end; data += width) {
        uint64_t element = 0;
        memcpy(&element, data, width);
        element = __builtin_bswap64(element) >> (64 - 8 * width);
        memcpy(data, &element, width);
    }
}

/* Turns elements as the file has them into elements as the API promises them. */
static void normalise(const mw_catalog_entry *entry, uint8_t *data, int64_t count) {
    if (entry->array.dtype == MW_BOOL8)
        for (int64_t i = 0; i < count; i++)
            data[i] = data[i] != 0;
    if (!entry->big_endian)
        return;
    /* Each call has a constant width, so that the compiler makes a tight loop of it. */
    int64_t width = mw_catalog_entry_width(entry);
    if (width == 2)
        reverse_each(data, count, 2);
    else if (width == 4)
        reverse_each(data, count, 4);
    else if (width == 8)
        reverse_each(data, count, 8);
}

static mw_status read_range(mw_tensor_file *file, size_t index, int64_t first, int64_t count,
                            void *data, mw_error *err) {
    const mw_catalog_entry *entry;
    MW_TRY(mw_catalog_get_range(&file->catalog, index, first, count, data, &entry, err));
    if (count == 0)
        return MW_OK;
    MW_TRY(mw_read_ahead_gather(&file->ahead, file->fd, entry, first, count, data, err));
    normalise(entry, data, count);
    return MW_OK;
}

mw_status mw_tensor_file_read(mw_tensor_file *file, size_t index, int64_t first, int64_t count,
                              void *data, mw_error *err) {
    return blame(file, read_range(file, index, first, count, data, err), err);
}

static mw_status read_block(mw_tensor_file *file, size_t index, const int64_t *starts,
                            const int64_t *sizes, void *data, mw_error *err) {
    const mw_catalog_entry *entry;
    MW_TRY(mw_catalog_get_block(&file->catalog, index, starts, sizes, data, &entry, err));
    int64_t count = mw_catalog_entry_count(entry, sizes);
    if (count == 0)
        return MW_OK;
    MW_TRY(mw_gather_block(file->fd, entry, starts, sizes, data, err));
    normalise(entry, data, count);
    return MW_OK;
}

mw_status mw_tensor_file_read_block(mw_tensor_file *file, size_t index, const int64_t *starts,
                                    const int64_t *sizes, void *data, mw_error *err) {
    return blame(file, read_block(file, index, starts, sizes, data, err), err);
}

static mw_status read_value(mw_tensor_file *file, size_t index, mw_value **value, mw_error *err) {
    const mw_catalog_entry *entry;
    MW_TRY(mw_catalog_get(&file->catalog, index, &entry, err));
    size_t bytes = (size_t)(entry->end - entry->begin);
    if (bytes >= MW_VALUE_MAX)
        return MW_FAIL(err, MW_TOO_LARGE,
                       "tensor \"%.200s\" has %zu bytes, and a value less than 4 GiB: read it in "
                       "ranges",
                       entry->name, bytes);
    mw_blob *blob = mw_blob_create(bytes);
    if (!blob)
        return MW_FAIL_MEMORY(err);
    mw_array array = entry->array;
    array.data = blob->data;
    mw_status status = read_range(file, index, 0, entry->elements, blob->data, err);
    if (status == MW_OK)
        status = mw_value_create_tensor(value, &array, (mw_backing){.blob = blob}, err);
    mw_blob_destroy(blob);
    return status;
}

mw_status mw_tensor_file_read_value(mw_tensor_file *file, size_t index, mw_value **value,
                                    mw_error *err) {
    *value = NULL;
    return blame(file, read_value(file, index, value, err), err);
}

mw_status mw_tensor_file_load(const char *path, const char *name, mw_value **value, mw_error *err) {
    mw_tensor_file *file;
    size_t index;
    *value = NULL;
    MW_TRY(mw_tensor_file_open(path, &file, err));
    mw_status status = mw_tensor_file_find(file, name, &index, err);
    if (status == MW_OK)
        status = mw_tensor_file_read_value(file, index, value, err);
    mw_tensor_file_destroy(file);
    return status;
}
