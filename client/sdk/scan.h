/* Reading a local folder into its description. */
#ifndef MW_CLIENT_SDK_SCAN_H
#define MW_CLIENT_SDK_SCAN_H

#include "api/arena.h"
#include "api/folder.h"
#include "api/vector.h"

/* Not movable. */
typedef struct mw_scan {
    Pb__Folder folder;
    int root;
    uint64_t files, bytes;

    mw_arena arena;
    mw_vector entries;
    mw_vector ignored; /* patterns, each with its NUL */
} mw_scan;

/* Lists and hashes what docs/procs.md says is shipped. The caller clears the scan, also after a
 * failure. */
MW_CHECK mw_status mw_scan_folder(mw_scan *scan, const char *path, mw_error *err);
void mw_scan_clear(mw_scan *scan);

/* Reads exactly `size` bytes of a file of the scan. */
MW_CHECK mw_status mw_scan_read(const mw_scan *scan, const Pb__Entry *file, uint64_t offset,
                                uint8_t *data, size_t size, mw_error *err);

#endif
