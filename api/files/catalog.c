#include "api/files/catalog.h"

#include "api/files/npy.h"
#include "api/files/positioned.h"
#include "api/files/safetensors.h"
#include "api/files/sniff.h"
#include "api/status.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

static mw_status measure(int fd, int64_t *size, mw_error *err) {
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return MW_FAIL_CAUSE(err);
    if (S_ISDIR(facts.st_mode))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "it is a folder: name a .npy or .safetensors file in it");
    if (!S_ISREG(facts.st_mode))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "it is a pipe or a device: copy it to a regular file first");
    *size = facts.st_size;
    return MW_OK;
}

static int compare_names(const void *left, const void *right) {
    const mw_catalog_entry *const *a = left, *const *b = right;
    return strcmp((*a)->name, (*b)->name);
}

static mw_status sort_names(mw_catalog *catalog, mw_error *err) {
    catalog->by_name = calloc(catalog->count + 1, sizeof *catalog->by_name);
    if (!catalog->by_name)
        return MW_FAIL_MEMORY(err);
    for (size_t i = 0; i < catalog->count; i++)
        catalog->by_name[i] = &catalog->entries[i];
    qsort(catalog->by_name, catalog->count, sizeof *catalog->by_name, compare_names);
    return MW_OK;
}

mw_status mw_catalog_read(mw_catalog *catalog, int fd, mw_error *err) {
    int64_t size;
    mw_tensor_format format;
    MW_TRY(measure(fd, &size, err));
    MW_TRY(mw_tensor_format_sniff(fd, size, &format, err));
    MW_TRY(format == MW_FORMAT_NPY ? mw_npy_read_header(fd, size, catalog, err)
                                   : mw_safetensors_read_header(fd, size, catalog, err));
    if (!catalog->metadata)
        MW_TRY(mw_value_create_map(&catalog->metadata, NULL, NULL, 0, err));
    return sort_names(catalog, err);
}

void mw_catalog_clear(mw_catalog *catalog) {
    for (size_t i = 0; i < catalog->count; i++) {
        free(catalog->entries[i].name);
        free(catalog->entries[i].refusal);
    }
    free(catalog->entries);
    free(catalog->by_name);
    mw_value_destroy(catalog->metadata);
    *catalog = (mw_catalog){0};
}

static mw_status find_only(const mw_catalog *catalog, size_t *index, mw_error *err) {
    if (catalog->count == 0)
        return MW_FAIL(err, MW_NOT_FOUND, "it holds no tensors");
    if (catalog->count > 1)
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "it holds %zu tensors: name one, such as \"%.200s\"", catalog->count,
                       catalog->entries[0].name);
    *index = 0;
    return MW_OK;
}

mw_status mw_catalog_find(const mw_catalog *catalog, const char *name, size_t *index,
                          mw_error *err) {
    if (!name)
        return find_only(catalog, index, err);
    const mw_catalog_entry wanted = {.name = (char *)name}, *key = &wanted;
    const mw_catalog_entry *const *found =
        bsearch(&key, catalog->by_name, catalog->count, sizeof key, compare_names);
    if (!found) {
        bool unnamed = catalog->count == 1 && !*catalog->entries[0].name;
        return MW_FAIL(err, MW_NOT_FOUND, "it has no tensor \"%.200s\"%s", name,
                       unnamed ? ": its one tensor has no name" : "");
    }
    *index = (size_t)(*found - catalog->entries);
    return MW_OK;
}

mw_status mw_catalog_get(const mw_catalog *catalog, size_t index, const mw_catalog_entry **entry,
                         mw_error *err) {
    if (index >= catalog->count)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "there is no tensor number %zu among its %zu",
                       index, catalog->count);
    *entry = &catalog->entries[index];
    if ((*entry)->refusal)
        return MW_FAIL(err, MW_UNSUPPORTED, "tensor \"%.200s\" has %s", (*entry)->name,
                       (*entry)->refusal);
    return MW_OK;
}

static bool within(int64_t first, int64_t count, int64_t size) {
    return first >= 0 && count >= 0 && count <= size - first;
}

static mw_status check_data(int64_t count, const void *data, mw_error *err) {
    if (count && !data)
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "%lld elements are at NULL", (long long)count);
    return MW_OK;
}

mw_status mw_catalog_get_range(const mw_catalog *catalog, size_t index, int64_t first,
                               int64_t count, const void *data, const mw_catalog_entry **entry,
                               mw_error *err) {
    MW_TRY(mw_catalog_get(catalog, index, entry, err));
    if (!within(first, count, (*entry)->elements))
        return MW_FAIL(err, MW_INVALID_ARGUMENT,
                       "%lld elements from %lld are outside the %lld of tensor \"%.200s\"",
                       (long long)count, (long long)first, (long long)(*entry)->elements,
                       (*entry)->name);
    return check_data(count, data, err);
}

mw_status mw_catalog_get_block(const mw_catalog *catalog, size_t index, const int64_t *starts,
                               const int64_t *sizes, const void *data,
                               const mw_catalog_entry **entry, mw_error *err) {
    MW_TRY(mw_catalog_get(catalog, index, entry, err));
    const mw_array *array = &(*entry)->array;
    if (array->dims && (!starts || !sizes))
        return MW_FAIL(err, MW_INVALID_ARGUMENT, "a block's starts or sizes are NULL");
    for (size_t dim = 0; dim < array->dims; dim++)
        if (!within(starts[dim], sizes[dim], array->sizes[dim]))
            return MW_FAIL(err, MW_INVALID_ARGUMENT,
                           "%lld indices from %lld are outside the %lld in dimension %zu of tensor "
                           "\"%.200s\"",
                           (long long)sizes[dim], (long long)starts[dim],
                           (long long)array->sizes[dim], dim, (*entry)->name);
    return check_data(mw_catalog_entry_count(*entry, sizes), data, err);
}

int64_t mw_catalog_entry_count(const mw_catalog_entry *entry, const int64_t *sizes) {
    /* Starting from zero keeps the other sizes of an empty tensor from overflowing. */
    int64_t count = entry->elements ? 1 : 0;
    for (size_t dim = 0; dim < entry->array.dims; dim++)
        count *= sizes[dim];
    return count;
}
