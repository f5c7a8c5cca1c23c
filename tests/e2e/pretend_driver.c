/* Stands in for libcuda.so.1, just far enough to list three GPUs. */
#include <milkweed/status.h>
#include <string.h>

MW_API int cuInit(unsigned flags);
MW_API int cuDeviceGetCount(int *count);
MW_API int cuDeviceGet(int *device, int ordinal);
MW_API int cuDeviceGetUuid(unsigned char uuid[16], int device);

int cuInit(unsigned flags) {
    return flags != 0;
}

int cuDeviceGetCount(int *count) {
    *count = 3;
    return 0;
}

int cuDeviceGet(int *device, int ordinal) {
    *device = ordinal;
    return 0;
}

int cuDeviceGetUuid(unsigned char uuid[16], int device) {
    memset(uuid, 0xa0 + device, 16);
    return 0;
}
