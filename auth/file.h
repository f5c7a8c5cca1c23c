/* Whole files: keys, certificates and configuration. */
#ifndef MW_AUTH_FILE_H
#define MW_AUTH_FILE_H

#include "api/vector.h"

#include <milkweed/status.h>
#include <sys/types.h>

/* Reads a file or pipe of at most `limit` bytes into an empty buffer, which the caller clears, also
 * after a failure. `what` describes the file in errors, as in "the key". */
MW_CHECK mw_status mw_file_read(const char *what, const char *path, size_t limit, mw_vector *bytes,
                                mw_error *err);

/* Writes a new file, and leaves none if it fails. One that is there gives MW_ALREADY_EXISTS. */
MW_CHECK mw_status mw_file_create(const char *path, mode_t mode, const void *data, size_t size,
                                  mw_error *err);

#endif
