#include "auth/file.h"

#include "api/status.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

/* Reads until the end, or until there is more than `limit`. Sets errno if it fails. */
static bool read_all(int fd, size_t limit, mw_vector *bytes) {
    const size_t step = 16384;
    while (bytes->size <= limit) {
        uint8_t *room = mw_vector_extend(bytes, step);
        if (!room) {
            errno = ENOMEM;
            return false;
        }
        ssize_t count = TEMP_FAILURE_RETRY(read(fd, room, step));
        bytes->size -= step - (count > 0 ? (size_t)count : 0);
        if (count <= 0)
            return count == 0;
    }
    return true;
}

mw_status mw_file_read(const char *what, const char *path, size_t limit, mw_vector *bytes,
                       mw_error *err) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    mw_status status = MW_OK;
    if (fd < 0 || !read_all(fd, limit, bytes))
        status = MW_FAIL_ERRNO(err, "cannot read %s %s", what, path);
    else if (bytes->size > limit)
        status = MW_FAIL(err, MW_TOO_LARGE, "%s %s has more than %zu bytes", what, path, limit);
    if (fd >= 0)
        close(fd);
    return status;
}

static bool write_all(int fd, const uint8_t *data, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(write(fd, data + done, size - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

mw_status mw_file_create(const char *path, mode_t mode, const void *data, size_t size,
                         mw_error *err) {
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    if (fd < 0 && errno == EEXIST)
        return MW_FAIL(err, MW_ALREADY_EXISTS, "%s exists: remove it to make a new one", path);
    if (fd < 0)
        return MW_FAIL_ERRNO(err, "cannot create %s", path);
    bool written = write_all(fd, data, size);
    if (close(fd) == 0 && written)
        return MW_OK;
    mw_status status = MW_FAIL_ERRNO(err, "cannot write %s", path);
    unlink(path);
    return status;
}
