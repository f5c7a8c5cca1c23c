/* What a file's header says: its tensors, where they lie, and the metadata. Once it is read it does
 * not change, and every entry is known to lie within the file. */
#ifndef MW_API_FILES_CATALOG_H
#define MW_API_FILES_CATALOG_H

#include <milkweed/tensor_file.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(size_t) == 8,
               "lengths and elements go between files and memory as they are");

typedef struct mw_catalog_entry {
    char *name;
    char *refusal; /* why the tensor cannot be read, or NULL; if set, only begin and end count */
    mw_array array;
    int64_t elements;
    int64_t begin, end; /* in bytes from the start of the file */
    bool column_major;
    bool big_endian;
} mw_catalog_entry;

typedef struct mw_catalog {
    mw_catalog_entry *entries;
    size_t count;
    const mw_catalog_entry **by_name;
    mw_value *metadata;
} mw_catalog;

/* Fills a zeroed catalog, which the caller clears even after a failure. */
MW_CHECK mw_status mw_catalog_read(mw_catalog *catalog, int fd, mw_error *err);
void mw_catalog_clear(mw_catalog *catalog);

MW_CHECK mw_status mw_catalog_find(const mw_catalog *catalog, const char *name, size_t *index,
                                   mw_error *err);

/* These lend the entry of a tensor that can be read. The last two also check that the part lies
 * within it, and that there is `data` unless the part is empty. */
MW_CHECK mw_status mw_catalog_get(const mw_catalog *catalog, size_t index,
                                  const mw_catalog_entry **entry, mw_error *err);
MW_CHECK mw_status mw_catalog_get_range(const mw_catalog *catalog, size_t index, int64_t first,
                                        int64_t count, const void *data,
                                        const mw_catalog_entry **entry, mw_error *err);
MW_CHECK mw_status mw_catalog_get_block(const mw_catalog *catalog, size_t index,
                                        const int64_t *starts, const int64_t *sizes,
                                        const void *data, const mw_catalog_entry **entry,
                                        mw_error *err);

/* The elements of a block that lies within the tensor. */
int64_t mw_catalog_entry_count(const mw_catalog_entry *entry, const int64_t *sizes);

static inline int64_t mw_catalog_entry_width(const mw_catalog_entry *entry) {
    return (int64_t)mw_dtype_size(entry->array.dtype);
}

#endif
