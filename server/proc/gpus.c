#include "server/proc/gpus.h"

#include "server/proc/module.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

/* The few functions of the driver API that are needed, so that no toolkit is. 0 is success. */
typedef struct driver {
    int (*init)(unsigned flags);
    int (*count)(int *count);
    int (*get)(int *device, int ordinal);
    int (*uuid)(unsigned char uuid[16], int device);
} driver;

enum {
    NO_DEVICE = 100
};

static bool load_driver(driver *cuda) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    if (!library)
        return false;
    *(void **)&cuda->init = dlsym(library, "cuInit");
    *(void **)&cuda->count = dlsym(library, "cuDeviceGetCount");
    *(void **)&cuda->get = dlsym(library, "cuDeviceGet");
    *(void **)&cuda->uuid = dlsym(library, "cuDeviceGetUuid");
    return cuda->init && cuda->count && cuda->get && cuda->uuid;
}

static bool backend_loads(void) {
    char path[PATH_MAX + 32];
    snprintf(path, sizeof path, "%s/backend-cuda.so", mw_plugin_dir());
    if (dlopen(path, RTLD_LAZY))
        return true;
    fprintf(stderr, "milkweed: the GPUs are not used, as the CUDA backend does not load: %s\n",
            dlerror());
    return false;
}

int mw_gpus_print(void) {
    driver cuda;
    int count = 0;
    if (!load_driver(&cuda))
        return 0;
    int result = cuda.init(0);
    if (result == 0)
        result = cuda.count(&count);
    if (count > 0 && !backend_loads())
        return 0;
    for (int ordinal = 0; result == 0 && ordinal < count; ordinal++) {
        int device;
        unsigned char uuid[16];
        result = cuda.get(&device, ordinal);
        if (result == 0)
            result = cuda.uuid(uuid, device);
        for (int i = 0; result == 0 && i < 16; i++) {
            bool dash = i == 0 || i == 4 || i == 6 || i == 8 || i == 10;
            printf("%s%s%02x%s", i ? "" : "GPU", dash ? "-" : "", uuid[i], i < 15 ? "" : "\n");
        }
    }
    if (result != 0 && result != NO_DEVICE)
        fprintf(stderr, "milkweed: the CUDA driver gave error %d while listing GPUs\n", result);
    return 0;
}
