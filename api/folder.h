/* The description of a folder, which the SDK, the service and a launcher each check. No path in one
 * that passes can lead out of the folder, even through its own links. */
#ifndef MW_API_FOLDER_H
#define MW_API_FOLDER_H

#include "api/limits.h"

#include <milkweed/status.h>
#include <milkweed/v1/procs.pb-c.h>
#include <stdbool.h>

#define MW_FOLDER_BYTES_MAX (256 * MW_MIB)
#define MW_FOLDER_ENTRIES_MAX 65536
#define MW_FOLDER_PATH_MAX 1023
#define MW_FILE_DIGEST_SIZE 32

MW_CHECK mw_status mw_folder_check(const Pb__Folder *folder, mw_error *err);

/* The entry whose path is the first `length` bytes of `path`, or NULL. The entries are in order. */
const Pb__Entry *mw_folder_find(const Pb__Folder *folder, const char *path, size_t length);

static inline bool mw_entry_is_file(const Pb__Entry *entry) {
    return entry->kind == PB__ENTRY_KIND__ENTRY_KIND_FILE ||
           entry->kind == PB__ENTRY_KIND__ENTRY_KIND_EXECUTABLE;
}

#endif
