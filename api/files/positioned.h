/* Whole reads and writes at an offset. They share no file position, so threads need no lock. */
#ifndef MW_API_FILES_POSITIONED_H
#define MW_API_FILES_POSITIONED_H

#include <milkweed/status.h>
#include <stdint.h>

/* Callers ask only for bytes that the file had when it was opened, so its end is an error. */
MW_CHECK mw_status mw_read_at(int fd, int64_t offset, void *data, int64_t size, mw_error *err);
MW_CHECK mw_status mw_write_at(int fd, int64_t offset, const void *data, int64_t size,
                               mw_error *err);

/* Fills `err` with MW_IO_ERROR and what errno means. The public functions add the file's name. */
void mw_error_set_cause(mw_error *err);
#define MW_FAIL_CAUSE(err) (mw_error_set_cause(err), MW_IO_ERROR)

/* Gives `status`. If that is a failure, its message becomes "cannot <verb> <path>: <message>". */
static inline mw_status mw_blame_file(mw_status status, const char *verb, const char *path,
                                      mw_error *err) {
    if (status != MW_OK && err)
        mw_error_set(err, status, "cannot %s %.500s: %s", verb, path, err->message);
    return status;
}

#endif
