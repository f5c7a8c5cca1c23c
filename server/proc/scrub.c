#include "server/proc/scrub.h"

#include "api/limits.h"

#include <dlfcn.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

/* As cuda.h declares them, so that no toolkit is needed. 0 is success. */
typedef struct driver {
    int (*init)(unsigned flags);
    int (*get)(int *device, int ordinal);
    int (*retain)(void **context, int device);
    int (*enter)(void *context);
    int (*allocate)(uint64_t *address, size_t size);
    int (*fill)(uint64_t address, unsigned char byte, size_t size);
    int (*synchronize)(void);
} driver;

enum {
    OUT_OF_MEMORY = 2
};

#define LARGEST_PIECE (1024 * MW_MIB)
#define SMALLEST_PIECE (64 * MW_KIB)

static bool load_driver(driver *cuda) {
    const struct {
        const char *name;
        void *function;
    } wanted[] = {{"cuInit", &cuda->init},
                  {"cuDeviceGet", &cuda->get},
                  {"cuDevicePrimaryCtxRetain", &cuda->retain},
                  {"cuCtxSetCurrent", &cuda->enter},
                  {"cuMemAlloc_v2", &cuda->allocate},
                  {"cuMemsetD8_v2", &cuda->fill},
                  {"cuCtxSynchronize", &cuda->synchronize}};
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    for (size_t i = 0; library && i < sizeof wanted / sizeof *wanted; i++)
        if (!(*(void **)wanted[i].function = dlsym(library, wanted[i].name)))
            return false;
    return library;
}

static int enter_only_gpu(const driver *cuda) {
    int device = 0;
    void *context = NULL;
    int result = cuda->init(0);
    if (result == 0)
        result = cuda->get(&device, 0);
    if (result == 0)
        result = cuda->retain(&context, device);
    return result == 0 ? cuda->enter(context) : result;
}

/* Nothing is freed before the process ends, so that no piece is given twice. */
static int fill_everything(const driver *cuda) {
    bool any = false;
    for (size_t size = LARGEST_PIECE; size >= SMALLEST_PIECE;) {
        uint64_t address;
        int result = cuda->allocate(&address, size);
        if (result == OUT_OF_MEMORY)
            size /= 2;
        else if (result != 0 || (result = cuda->fill(address, 0, size)) != 0)
            return result;
        any |= result == 0;
    }
    return any ? cuda->synchronize() : OUT_OF_MEMORY;
}

int mw_scrub_gpu(const char *uuid) {
    driver cuda;
    if (setenv("CUDA_VISIBLE_DEVICES", uuid, 1) != 0 || !load_driver(&cuda)) {
        printf("cannot load the CUDA driver: %s\n", dlerror());
        return 1;
    }
    int result = enter_only_gpu(&cuda);
    if (result == 0)
        result = fill_everything(&cuda);
    if (result != 0)
        printf("%s gave CUDA error %d\n", uuid, result);
    return result != 0;
}
