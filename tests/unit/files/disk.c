#include "tests/unit/files/disk.h"

#include <errno.h>
#include <sys/types.h>

ssize_t __real_pread(int fd, void *data, size_t size, off_t offset);
ssize_t __wrap_pread(int fd, void *data, size_t size, off_t offset);
ssize_t __real_pwrite(int fd, const void *data, size_t size, off_t offset);
ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset);
int __real_fsync(int fd);
int __wrap_fsync(int fd);

test_disk disk;

static int fail_with(int code) {
    errno = code;
    return -1;
}

static bool interrupted(size_t *size) {
    static unsigned calls;
    if (!disk.stutters)
        return false;
    *size = *size < 3 ? *size : 3;
    return calls++ % 2;
}

ssize_t __wrap_pread(int fd, void *data, size_t size, off_t offset) {
    disk.reads++;
    disk.bytes_read += size;
    return interrupted(&size) ? fail_with(EINTR) : __real_pread(fd, data, size, offset);
}

ssize_t __wrap_pwrite(int fd, const void *data, size_t size, off_t offset) {
    if (disk.full)
        return fail_with(ENOSPC);
    return interrupted(&size) ? fail_with(EINTR) : __real_pwrite(fd, data, size, offset);
}

int __wrap_fsync(int fd) {
    return disk.flush_fails ? fail_with(EIO) : __real_fsync(fd);
}
