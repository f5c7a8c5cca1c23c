/* The memory that buffers' bytes move between: the host's, a device's, or shared with a neighbour.
 */
#include "api/status.h"
#include "client/sdk/carrier.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

mw_memory mw_memory_describe(const mw_home *home, const void *data, size_t size) {
    const mw_device_memory *device = home && size ? home->get_device() : NULL;
    return (mw_memory){(uint8_t *)data, size, device && device->holds(data) ? device : NULL};
}

mw_status mw_memory_copy(const mw_memory *to, size_t to_offset, const mw_memory *from,
                         size_t from_offset, size_t size, mw_error *err) {
    const mw_device_memory *device = to->device ? to->device : from->device;
    if (size && device)
        return device->copy(to->data + to_offset, from->data + from_offset, size, err);
    if (size)
        memmove(to->data + to_offset, from->data + from_offset, size);
    return MW_OK;
}

/* A mapping cannot be empty. */
static bool map(int fd, size_t size, bool writable, mw_memory *memory) {
    void *data =
        mmap(NULL, size ? size : 1, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED, fd, 0);
    if (data != MAP_FAILED)
        *memory = (mw_memory){data, size, NULL};
    return data != MAP_FAILED;
}

mw_status mw_memory_create_shared(size_t size, mw_memory *memory, int *fd, mw_error *err) {
    *fd = memfd_create("milkweed-buffer", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (*fd >= 0 && ftruncate(*fd, (off_t)size) == 0 && map(*fd, size, true, memory))
        return MW_OK;
    mw_error_set_errno(err, "cannot make %zu bytes of shared memory", size);
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
    return MW_IO_ERROR;
}

bool mw_memory_seal(int fd, bool writable) {
    return fcntl(fd, F_ADD_SEALS,
                 F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL |
                     (writable ? 0 : F_SEAL_FUTURE_WRITE)) == 0;
}

bool mw_memory_map_given(const mw_home *home, mw_pipe_key key, size_t size, bool writable,
                         mw_memory *memory) {
    struct stat file;
    int fd = home->take_descriptor(key);
    bool mapped = fd >= 0 && fstat(fd, &file) == 0 && (size_t)file.st_size >= size &&
                  map(fd, size, writable, memory);
    if (fd >= 0)
        close(fd);
    return mapped;
}

void mw_memory_unmap(mw_memory *memory) {
    if (memory->data)
        munmap(memory->data, memory->size ? memory->size : 1);
    memory->data = NULL;
}
