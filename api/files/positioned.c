#include "api/files/positioned.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

void mw_error_set_cause(mw_error *err) {
    char buffer[128];
    mw_error_set(err, MW_IO_ERROR, "%s", strerror_r(errno, buffer, sizeof buffer));
}

mw_status mw_read_at(int fd, int64_t offset, void *data, int64_t size, mw_error *err) {
    for (int64_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pread(fd, (char *)data + done, (size_t)(size - done), offset + done));
        if (count < 0)
            return MW_FAIL_CAUSE(err);
        if (count == 0)
            return MW_FAIL(err, MW_IO_ERROR, "it shrank while it was open: byte %lld is gone",
                           (long long)(offset + done));
        done += count;
    }
    return MW_OK;
}

mw_status mw_write_at(int fd, int64_t offset, const void *data, int64_t size, mw_error *err) {
    for (int64_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(
            pwrite(fd, (const char *)data + done, (size_t)(size - done), offset + done));
        if (count < 0)
            return MW_FAIL_CAUSE(err);
        done += count;
    }
    return MW_OK;
}
