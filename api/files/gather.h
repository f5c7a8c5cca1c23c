/* Collects a tensor's elements from a file in row-major order, with few reads and little memory.
 * They keep the file's byte order. The part is not empty, and lies within the tensor. */
#ifndef MW_API_FILES_GATHER_H
#define MW_API_FILES_GATHER_H

#include "api/files/catalog.h"

MW_CHECK mw_status mw_gather_block(int fd, const mw_catalog_entry *entry, const int64_t *starts,
                                   const int64_t *sizes, uint8_t *data, mw_error *err);
MW_CHECK mw_status mw_gather_range(int fd, const mw_catalog_entry *entry, int64_t first,
                                   int64_t count, uint8_t *data, mw_error *err);

#endif
