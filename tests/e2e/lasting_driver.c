/* Stands in for libcuda.so.1, with two GPUs whose memory outlasts a process, as a real one's may.
 * The memory of each is a file that has its UUID for a name, in the folder $CUDA_PRETEND_MEMORY. */
#include <milkweed/status.h>

#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_CONTEXT = 201,
    ECC_UNCORRECTABLE = 214
};

MW_API int cuInit(unsigned flags);
MW_API int cuDeviceGetCount(int *count);
MW_API int cuDeviceGet(int *device, int ordinal);
MW_API int cuDeviceGetUuid(unsigned char uuid[16], int device);
MW_API int cuGetErrorString(int result, const char **text);
MW_API int cuDevicePrimaryCtxRetain(void **context, int device);
MW_API int cuCtxSetCurrent(void *context);
MW_API int cuCtxSynchronize(void);
MW_API int cuStreamQuery(uintptr_t stream);
MW_API int cuMemAlloc_v2(uint64_t *address, size_t size);
MW_API int cuMemsetD8_v2(uint64_t to, unsigned char byte, size_t size);
MW_API int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size);
MW_API int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size);

static const char *const uuids[] = {"GPU-b0b0b0b0-b0b0-b0b0-b0b0-b0b0b0b0b0b0",
                                    "GPU-b1b1b1b1-b1b1-b1b1-b1b1-b1b1b1b1b1b1"};
static int first_visible, visible_count = 2;
static unsigned char *file, *memory; /* the second is what is not yet synchronized */
static size_t capacity, allocated;

int cuInit(unsigned flags) {
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible) {
        first_visible = strcmp(visible, uuids[1]) == 0;
        visible_count = strcmp(visible, uuids[first_visible]) == 0;
    }
    return flags != 0;
}

int cuDeviceGetCount(int *count) {
    *count = visible_count;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = first_visible + ordinal;
    return ordinal < visible_count ? 0 : INVALID_VALUE;
}

int cuDeviceGetUuid(unsigned char uuid[16], int device) {
    memset(uuid, 0xb0 + device, 16);
    return 0;
}

int cuGetErrorString(int result, const char **text) {
    (void)result;
    *text = "pretended error";
    return 0;
}

/* A GPU with no file is broken. */
int cuDevicePrimaryCtxRetain(void **context, int device) {
    const char *folder = getenv("CUDA_PRETEND_MEMORY");
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", folder ? folder : "", uuids[device]);
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return ECC_UNCORRECTABLE;
    capacity = (size_t)lseek(fd, 0, SEEK_END);
    file = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    *context = mmap(NULL, capacity, PROT_READ | PROT_WRITE, MAP_PRIVATE, fd, 0);
    close(fd);
    return file == MAP_FAILED || *context == MAP_FAILED ? OUT_OF_MEMORY : 0;
}

int cuCtxSetCurrent(void *context) {
    memory = context;
    return 0;
}

int cuCtxSynchronize(void) {
    if (!memory)
        return INVALID_CONTEXT;
    memcpy(file, memory, capacity);
    return 0;
}

int cuStreamQuery(uintptr_t stream) {
    (void)stream;
    return memory ? 0 : INVALID_CONTEXT;
}

int cuMemAlloc_v2(uint64_t *address, size_t size) {
    if (!memory)
        return INVALID_CONTEXT;
    if (size > capacity - allocated)
        return OUT_OF_MEMORY;
    *address = allocated;
    allocated += size;
    return 0;
}

int cuMemsetD8_v2(uint64_t to, unsigned char byte, size_t size) {
    if (to + size > allocated)
        return INVALID_VALUE;
    memset(memory + to, byte, size);
    return 0;
}

int cuMemcpyHtoD_v2(uint64_t to, const void *from, size_t size) {
    if (to + size > allocated)
        return INVALID_VALUE;
    memcpy(memory + to, from, size);
    return 0;
}

int cuMemcpyDtoH_v2(void *to, uint64_t from, size_t size) {
    if (from + size > allocated)
        return INVALID_VALUE;
    memcpy(to, memory + from, size);
    return 0;
}
