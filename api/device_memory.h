/* What buffers need of a GPU. The plugin memory-cuda.so has it, and any thread may use it. */
#ifndef MW_API_DEVICE_MEMORY_H
#define MW_API_DEVICE_MEMORY_H

#include <milkweed/status.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MW_DEVICE_HANDLE_SIZE 64

typedef struct mw_device_memory {
    bool (*holds)(const void *address);

    /* Either may be the host's. It waits for the copy, and for no other work of the device's. */
    mw_status (*copy)(void *to, const void *from, size_t size, mw_error *err);

    /* A handle with which another process can map the allocation that `address` is `*offset` into.
     * Not every allocation has one, and not every pair of GPUs can use it. */
    bool (*share)(const void *address, uint8_t handle[MW_DEVICE_HANDLE_SIZE], uint64_t *offset);
    void *(*map)(const uint8_t handle[MW_DEVICE_HANDLE_SIZE]);
    void (*unmap)(void *allocation);
} mw_device_memory;

MW_API extern const mw_device_memory mw_device_memory_plugin;

#endif
